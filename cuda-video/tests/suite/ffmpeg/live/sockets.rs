//! Transport streams and Motion JPEG, from plain sockets.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fs, thread};

use cuda_video::decode::{Demuxer, Input, LiveOptions, LiveSource, SourceState, Url, Which};

use super::super::{HEVC, MJPEG, MPEG2, Studio, packets_of};
use super::{
    CAMERA, PATIENCE, Reference, TICK, cameras, eventually, next_frame, quick, status_when,
};
use crate::support::with_rig;

/// Seven packets of a transport stream, as senders put in a datagram.
const DATAGRAM: usize = 7 * 188;

fn serve(mut answer: impl FnMut(TcpStream) -> std::io::Result<()> + Send + 'static) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(answer(client))));
    address
}

fn send_slowly(client: &mut TcpStream, stream: &[u8]) -> std::io::Result<()> {
    stream
        .chunks(DATAGRAM)
        .try_for_each(|piece| client.write_all(piece).map(|()| thread::sleep(TICK)))
}

fn source(url: String) -> LiveSource {
    LiveSource::url(&url).unwrap().with_options(quick())
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_transport_stream_comes_by_a_url_or_by_the_callers_own_socket() {
    let studio = Studio::new();
    let clip = studio.clip("200x148", CAMERA, "clip.ts");
    let (reference, bytes) = (Reference::of(&clip, (200, 148)), fs::read(&clip).unwrap());
    // It starts inside a packet, and inside a group.
    let [first, second] = [(); 2]
        .map(|()| bytes[5000..].to_vec())
        .map(|stream| serve(move |mut client| send_slowly(&mut client, &stream)));
    with_rig(|rig| {
        let set = cameras(rig);
        for source in [
            source(format!("tcp://{first}")),
            LiveSource::bytes(move |_| TcpStream::connect(second)),
        ] {
            let id = set.add(source).unwrap();
            reference.check(&set, id);
            status_when(&set, id, |it| it.reconnected > 0);
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn lost_datagrams_are_counted_and_give_no_wrong_frame() {
    let studio = Studio::new();
    let clip = studio.ffmpeg(&format!("-f lavfi -i testsrc2=s=200x148:d=20 {CAMERA}"), "clip.ts");
    let (reference, bytes) = (Reference::of(&clip, (200, 148)), fs::read(&clip).unwrap());
    let address = UdpSocket::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    with_rig(|rig| {
        let set = cameras(rig);
        let id = set.add(source(format!("udp://{address}"))).unwrap();
        let mut datagrams = bytes.chunks(DATAGRAM).cycle().enumerate().filter(|it| it.0 % 97 != 96);
        let mut exact = 0;
        eventually(&set, || {
            socket.send_to(datagrams.next().unwrap().1, address).unwrap();
            for live in set.newest(Which::New) {
                assert!(reference.has(&live), "{live:?}");
                exact += usize::from(set.status()[&id].damaged > 0);
            }
            (exact > 30).then_some(())
        });
        // The port is free on every other address.
        if cfg!(target_os = "linux") {
            UdpSocket::bind(("127.0.0.2", address.port())).unwrap();
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_change_of_size_or_codec_is_followed() {
    let studio = Studio::new();
    let parts = [(200, CAMERA), (320, CAMERA), (240, HEVC), (176, MPEG2)];
    let part =
        |(width, codec)| fs::read(studio.clip(&format!("{width}x148"), codec, "part.ts")).unwrap();
    let (streams, current) = (parts.map(part), Arc::new(AtomicUsize::new(0)));
    let chosen = Arc::clone(&current);
    let address = serve(move |mut client| {
        loop {
            send_slowly(&mut client, &streams[chosen.load(Relaxed)])?;
        }
    });
    with_rig(|rig| {
        let set = cameras(rig);
        let id = set.add(source(format!("tcp://{address}"))).unwrap();
        for (index, (width, _)) in parts.into_iter().enumerate() {
            current.store(index, Relaxed);
            eventually(&set, || (next_frame(&set, id).frame.info().width() == width).then_some(()));
        }
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn motion_jpeg_comes_by_http_with_a_password() {
    let studio = Studio::new();
    let pictures = packets_of(&studio.clip("200x148", MJPEG, "clip.mkv")).unwrap();
    let address = serve(move |mut client| {
        let request =
            BufReader::new(&client).lines().map_while(Result::ok).take_while(|it| !it.is_empty());
        // That is admin:s3cret.
        if request.filter(|it| it.ends_with("Basic YWRtaW46czNjcmV0")).count() == 0 {
            return write!(
                client,
                "HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"camera\"\r\n\r\n"
            );
        }
        write!(
            client,
            "HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=next\r\n\r\n"
        )?;
        pictures.iter().cycle().try_for_each(|picture| {
            write!(
                client,
                "--next\r\nContent-Type: image/jpeg\r\nContent-Length: {}\r\n\r\n",
                picture.data.len()
            )?;
            client.write_all(&[&picture.data[..], b"\r\n"].concat()).map(|()| thread::sleep(TICK))
        })
    });
    with_rig(|rig| {
        let set = cameras(rig);
        let wrong =
            set.add(LiveSource::url(&format!("http://admin:other@{address}/")).unwrap()).unwrap();
        let error = status_when(&set, wrong, |it| it.state == SourceState::Waiting).error.unwrap();
        assert!(error.to_string().contains("name or password"), "{error}");
        set.remove(wrong);

        let id =
            set.add(source(format!("http://admin:s3cret@{address}/video.cgi?name=a.jpg"))).unwrap();
        let [first, second] = [(); 2].map(|()| next_frame(&set, id).frame);
        assert_eq!((first.info().width(), first.info().height()), (200, 148));
        assert!(first.timestamp().unwrap() < second.timestamp().unwrap());
    });
}

#[test]
#[ignore = "needs FFmpeg"]
fn motion_jpeg_is_timed_as_it_comes_and_not_as_it_is_taken() {
    /// More than opening reads.
    const PICTURES: usize = 60;
    let studio = Studio::new();
    let picture = packets_of(&studio.clip("200x148", MJPEG, "clip.mkv")).unwrap().remove(0).data;
    let (tell, told) = mpsc::channel();
    let address = serve(move |mut client| {
        BufReader::new(&client)
            .lines()
            .map_while(Result::ok)
            .take_while(|it| !it.is_empty())
            .count();
        write!(
            client,
            "HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=next\r\n\r\n"
        )?;
        let head = format!(
            "--next\r\nContent-Type: image/jpeg\r\nContent-Length: {}\r\n\r\n",
            picture.len()
        );
        let part = [head.as_bytes(), &picture, b"\r\n"].concat();
        // The server goes on until the client has gone.
        let ending = (0..).try_for_each(|count| {
            if count == 3 * PICTURES {
                tell.send(()).unwrap();
            }
            client.write_all(&part).map(|()| thread::sleep(Duration::from_millis(5)))
        });
        tell.send(()).unwrap();
        ending
    });
    let url = format!("http://{address}/").parse().unwrap();
    let mut demuxer =
        Demuxer::new(Input::url(&url, Default::default(), PATIENCE).unwrap(), None).unwrap();
    told.recv_timeout(PATIENCE).unwrap();
    let taken = std::time::UNIX_EPOCH.elapsed().unwrap();
    for _ in 0..PICTURES {
        assert!(demuxer.next_packet().unwrap().unwrap().timestamp.unwrap() < taken);
    }
    drop(demuxer);
    told.recv_timeout(PATIENCE).unwrap();
}

#[test]
fn removing_a_source_closes_its_connection_long_before_the_time_limit() {
    let (tell, told) = mpsc::channel();
    let address = serve(move |mut client| {
        tell.send("opened").unwrap();
        client.read_to_end(&mut Vec::new()).map(|_| tell.send("closed").unwrap())
    });
    with_rig(|rig| {
        let (set, options) = (cameras(rig), LiveOptions { timeout: 10 * PATIENCE, ..quick() });
        let id = set.add(source(format!("tcp://{address}")).with_options(options)).unwrap();
        assert_eq!(told.recv_timeout(PATIENCE), Ok("opened"));
        assert!(set.remove(id) && !set.remove(id));
        assert_eq!(told.recv_timeout(PATIENCE), Ok("closed"));
    });
}

#[test]
fn no_url_shows_its_password() {
    for (text, shown) in [
        ("RTSP://admin:s3c@ret@[::1]:554/a/b", Ok("rtsp://[::1]:554/a/b")),
        ("http://camera/video.cgi?user=admin&pwd=s3cret", Ok("http://camera/video.cgi…")),
        ("rtsp://camera/user=admin_password=s3cret.sdp", Ok("rtsp://camera/user…")),
        ("udp://@239.0.0.1:1234", Ok("udp://239.0.0.1:1234")),
        ("rtsp://admin:s3c/ret@camera/", Err("%2F")),
        ("rtsp://admin:s3cret", Err("port")),
        ("rtsp://admin:s3c ret@camera", Err("%20")),
        ("tcp://admin:s3cret@camera:1", Err("no user")),
        ("file://admin:s3cret@camera", Err("rtsp")),
        ("admin:s3cret@camera", Err("scheme")),
    ] {
        let url = text.parse::<Url>();
        assert!(!format!("{url:?}").contains("s3c"), "{url:?}");
        match shown {
            Ok(shown) => assert_eq!(url.unwrap().to_string(), shown),
            Err(why) => assert!(url.unwrap_err().to_string().contains(why), "{text}"),
        }
    }
}

//! A camera on loopback: it sends a clip in real time to whoever is connected, and may fail on a schedule.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use cuda_video::decode::{Codec, Demuxer, LiveSource};

const TS_PACKET: usize = 188;
/// A camera that fails does so this many times.
const FAILURES: f64 = 8.0;

/// How a camera's pictures travel.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Route {
    /// As a transport stream, to a `tcp://` URL.
    Url,
    /// As packets, each after its length and its timestamp, to `LiveSource::packets`.
    Packets,
}

pub(super) struct Clip {
    codec: Codec,
    /// Each picture's timestamp, and its bytes for each [`Route`].
    pictures: Vec<(Duration, [Vec<u8>; 2])>,
}

impl Clip {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let (file, mut demuxer) = (fs::read(path)?, Demuxer::open(path)?);
        let packets = file.as_chunks::<TS_PACKET>().0;
        let mut parts = packets.chunk_by(|_, next| !starts_picture(next)).skip(1);
        let (codec, mut pictures) = (demuxer.track().codec, Vec::new());
        while let Some(packet) = demuxer.next_packet()? {
            let (time, part) =
                packet.timestamp.zip(parts.next()).context("it is not a transport stream")?;
            let header = [packet.data.len() as u64, time.as_nanos() as u64].map(u64::to_le_bytes);
            pictures.push((time, [part.concat(), [header.as_flattened(), packet.data].concat()]));
        }
        ensure!(
            pictures.len() > 1 && pictures.is_sorted_by_key(|it| it.0),
            "it has B-frames, or is one picture"
        );
        Ok(Self { codec, pictures })
    }

    /// The time from the clip's first picture to the one with this timestamp.
    pub(super) fn time_of(&self, timestamp: Duration) -> Duration {
        timestamp.saturating_sub(self.pictures[0].0)
    }

    pub(super) fn duration(&self) -> Duration {
        self.time_of(self.pictures[self.pictures.len() - 1].0)
    }
}

/// Whether a packet of a transport stream starts a PES packet of video.
fn starts_picture(packet: &[u8; TS_PACKET]) -> bool {
    let (starts_unit, has_adaptation) = (packet[1] & 0x40 != 0, packet[3] & 0x20 != 0);
    let payload = 4 + if has_adaptation { 1 + usize::from(packet[4]) } else { 0 };
    starts_unit && matches!(packet.get(payload..), Some([0, 0, 1, 0xE0..=0xEF, ..]))
}

pub(super) struct Camera {
    pub(super) route: Route,
    pub(super) fails: bool,
    /// When the camera sends its first picture.
    pub(super) start: Instant,
    address: SocketAddr,
}

impl Camera {
    pub(super) fn new(
        route: Route,
        fails: bool,
        start: Instant,
    ) -> io::Result<(Self, TcpListener)> {
        let listener = listen((Ipv4Addr::LOCALHOST, 0).into())?;
        Ok((Self { route, fails, start, address: listener.local_addr()? }, listener))
    }

    pub(super) fn source(&self, clip: &Clip) -> cuda_video::Result<LiveSource> {
        let (address, codec) = (self.address, clip.codec);
        if self.route == Route::Url {
            return LiveSource::url(&format!("tcp://{address}"));
        }
        Ok(LiveSource::packets(move |timeout| {
            let mut socket = TcpStream::connect_timeout(&address, timeout)?;
            socket.set_read_timeout(Some(timeout))?;
            let next = move || {
                let mut header = [[0; 8]; 2];
                socket.read_exact(header.as_flattened_mut())?;
                let [length, time] = header.map(u64::from_le_bytes);
                let mut data = vec![0; length as usize];
                socket.read_exact(&mut data).map(|()| (data, Some(Duration::from_nanos(time))))
            };
            Ok((codec, std::iter::repeat_with(next)))
        }))
    }

    /// Sends the clip in real time, and returns at its end. A camera that fails is by turns killed and frozen, for two
    /// fifths of the time.
    pub(super) fn serve(&self, listener: TcpListener, clip: &Clip) {
        let (mut listener, mut client) = (Some(listener), None);
        for (timestamp, bytes) in &clip.pictures {
            let time = clip.time_of(*timestamp);
            thread::sleep((self.start + time).saturating_duration_since(Instant::now()));
            let turn = FAILURES * time.div_duration_f64(clip.duration());
            if self.fails && (0.2..0.6).contains(&turn.fract()) {
                if (turn as u32).is_multiple_of(2) {
                    (listener, client) = (None, None);
                }
                continue;
            }
            listener = listener.or_else(|| listen(self.address).ok());
            if let Some((socket, _)) = listener.as_ref().and_then(|it| it.accept().ok()) {
                client = socket.set_nodelay(true).ok().map(|()| socket);
            }
            client.take_if(|it| it.write_all(&bytes[self.route as usize]).is_err());
        }
    }
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let listener = TcpListener::bind(address)?;
    listener.set_nonblocking(true).map(|()| listener)
}

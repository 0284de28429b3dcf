//! URLs as inputs.

use std::io::Write;
use std::net::{SocketAddr, TcpListener};
use std::thread;

use super::ffmpeg;
use crate::support::Folder;

const CLIP: &str =
    "-f lavfi -i testsrc2=s=200x148:d=4 -c:v libx264 -preset ultrafast -g 10 clip.ts";

/// Each client gets `bytes`, and then nothing, on a connection that stays open.
fn serve(bytes: Vec<u8>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        let clients = listener.incoming().flatten();
        clients.inspect(|mut client| drop(client.write_all(&bytes))).collect::<Vec<_>>()
    });
    address
}

/// Each client gets `bytes`, and then the end of the connection.
fn serve_and_close(bytes: Vec<u8>) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        listener.incoming().flatten().for_each(|mut it| drop(it.write_all(&bytes)))
    });
    address
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_url_gives_what_its_file_does() {
    let folder = Folder::new();
    ffmpeg(&folder, CLIP);
    let address = serve(folder.read("clip.ts"));
    folder.succeed("convert clip.ts file.y4m --duration 1");
    folder.succeed(&format!("convert tcp://{address} {{name}}.y4m --duration 1"));
    assert!(folder.read(&format!("127-0-0-1-{}.y4m", address.port())) == folder.read("file.y4m"));
    let facts = folder.command(&format!("info tcp://{address}")).output().unwrap().stdout;
    let facts = String::from_utf8(facts).unwrap();
    assert!(facts.contains("H.264") && facts.contains("200") && !facts.contains("0x0"), "{facts}");
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_recording_that_ends_early_is_kept_and_is_an_error() {
    let folder = Folder::new();
    ffmpeg(&folder, CLIP);
    ffmpeg(&folder, "-i clip.ts theirs.yuv");
    let (clip, theirs) = (folder.read("clip.ts"), folder.read("theirs.yuv"));
    let (closing, stalling) = (serve_and_close(clip.clone()), serve(clip));
    for (address, options, why) in [
        (closing, "--duration 5", "ended after 4.000 s"),
        (closing, "--frames 101", "ended after 4.000 s"),
        (stalling, "--timeout 0.5", "no video came for 500ms"),
    ] {
        let arguments = format!("convert tcp://{address} ours.yuv --format I420 {options}");
        let output = folder.pipe(&arguments, &[]);
        let messages = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && messages.contains(why), "{options}: {messages}");
        let ours = folder.read("ours.yuv");
        assert!(ours.len() > theirs.len() * 9 / 10 && theirs.starts_with(&ours), "{options}");
        std::fs::remove_file(folder.path("ours.yuv")).unwrap();
    }
    for options in ["--duration 4", "--frames 100", "--frames 100 --deinterlace", "--every 1"] {
        folder.succeed(&format!("convert tcp://{closing} whole.yuv {options}"));
    }
    let sequence = format!("convert tcp://{closing} %01d.png --size 4x4 --frames 2");
    folder.succeed(&sequence);
    folder.refuse(&sequence, "--replace-sequence");
}

#[test]
#[ignore = "needs FFmpeg"]
fn frames_that_a_recording_skips_are_counted() {
    let folder = Folder::new();
    // The seven frames between the lost one and the next key frame refer to it.
    ffmpeg(&folder, &CLIP.replace("clip.ts", "-bsf:v noise=drop=eq(n\\,12) clip.ts"));
    let address = serve(folder.read("clip.ts"));
    for input in [&format!("tcp://{address}"), "clip.ts --damage skip"] {
        let messages = folder.succeed(&format!("convert {input} out.yuv --duration 2"));
        assert!(messages.contains("skipped 7 damaged frames"), "{messages}");
    }
    assert!(!folder.succeed("convert clip.ts out.yuv --damage skip --start 1").contains("skipped"));
}

#[test]
#[ignore = "needs FFmpeg"]
fn a_track_of_sound_that_never_comes_is_not_waited_for() {
    let folder = Folder::new();
    let inputs = "-f lavfi -i testsrc2=s=200x148:d=3 -f lavfi -i sine=d=3";
    ffmpeg(&folder, &format!("{inputs} -c:v mpeg2video -streamid 1:257 clip.ts"));
    let bytes = folder.read("clip.ts");
    let silent = bytes.chunks(188).filter(|packet| [packet[1] & 0x1f, packet[2]] != [1, 1]);
    let address = serve(silent.flatten().copied().collect());
    folder.succeed(&format!("convert tcp://{address} out.y4m --frames 5"));
}

#[test]
fn no_message_shows_a_password() {
    let (folder, url) = (Folder::new(), format!("rtsp://admin:s3cret@{}/a", serve(Vec::new())));
    for arguments in [
        "info URL --timeout 0.1",
        "convert URL out.y4m --timeout 0.1",
        "convert URL URL/b {name}.y4m --timeout 0.1",
        "convert URL URL {name}.y4m",
        "convert a.y4m URL",
        "convert a.y4m b.y4m --overlay=URL",
        "info a.y4m URL",
        "bench --decode URL",
        "bench --read URL",
        "bench --live URL",
        "play URL@ --screenshot out.png",
    ] {
        let output = folder.command(&arguments.replace("URL", &url)).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            !output.status.success() && text.contains("error") && !text.contains("s3cret"),
            "{text}"
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs FFmpeg"]
fn the_bench_of_live_sources_reports_both_routes() {
    let folder = Folder::new();
    ffmpeg(&folder, &CLIP.replace("d=4", "d=8"));
    let output = folder.command("bench --live clip.ts --json").output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(
        report["steady"]["decoded"].as_u64() > Some(0) && report["steady"]["reconnected"] == 0,
        "{report}"
    );
    assert!(
        ["url", "packets"].iter().all(|it| report[it]["median_from_arrival_ms"].is_f64()),
        "{report}"
    );
}

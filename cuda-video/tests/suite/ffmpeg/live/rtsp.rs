//! RTSP, from GStreamer's server.

use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use cuda_video::ErrorKind;
use cuda_video::decode::{
    Demuxer, Input, LiveOptions, LiveSource, SourceState, Transport, Url, Which,
};

use super::super::{Studio, run};
use super::{CAMERA, PATIENCE, Reference, cameras, next_frame, quick, status_when};
use crate::support::with_rig;

const PASSWORD: &str = "s3cr%2Ft";

struct Server {
    process: Child,
    port: u16,
}

impl Server {
    fn start(clip: &Path, port: u16) -> Self {
        // Debian's bindings are for its own Python.
        let mut command = Command::new("/usr/bin/python3");
        command.args(["-c", include_str!("rtsp_server.py")]).arg(clip).arg(port.to_string());
        let (mut process, mut line) =
            (command.stdout(Stdio::piped()).spawn().unwrap(), String::new());
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        Self { process, port: line.trim().parse().unwrap() }
    }

    fn url(&self, password: &str) -> String {
        format!("rtsp://admin:{password}@127.0.0.1:{}/camera", self.port)
    }

    fn source(&self, transport: Transport) -> LiveSource {
        LiveSource::url(&self.url(PASSWORD))
            .unwrap()
            .with_options(LiveOptions { transport, ..quick() })
    }

    fn signal(&self, name: &str) {
        run(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.process.id())]));
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

/// Half a minute that starts in the middle of a group, so that every client joins there.
fn clip(studio: &Studio) -> (PathBuf, Reference) {
    let whole =
        studio.ffmpeg(&format!("-f lavfi -i testsrc2=s=200x148:d=30 {CAMERA}"), "whole.mkv");
    let cut = studio.ffmpeg("-i whole.mkv -ss 0.1 -c copy -copyinkf", "cut.mkv");
    assert!(!Demuxer::open(&cut).unwrap().next_packet().unwrap().unwrap().is_key);
    (cut, Reference::of(&whole, (200, 148)))
}

#[test]
#[ignore = "needs FFmpeg and GStreamer's RTSP server"]
fn both_transports_give_exact_frames_from_the_middle_of_a_group() {
    let studio = Studio::new();
    let (clip, reference) = clip(&studio);
    let server = Server::start(&clip, 0);
    with_rig(|rig| {
        let set = cameras(rig);
        for &transport in Transport::ALL {
            let id = set.add(server.source(transport)).unwrap();
            reference.check(&set, id);
            assert!(next_frame(&set, id).frame.timestamp().is_some());
            assert_eq!(set.status()[&id].damaged, 0);
        }
    });
}

#[test]
#[ignore = "needs FFmpeg and GStreamer's RTSP server"]
fn a_wrong_password_or_path_is_named_and_the_password_never_shown() {
    let studio = Studio::new();
    let server = Server::start(&clip(&studio).0, 0);
    with_rig(|rig| {
        let set = cameras(rig);
        for (url, kind, why) in [
            (server.url("s3cond"), io::ErrorKind::PermissionDenied, "name or password"),
            (
                server.url(PASSWORD).replace("camera", "other"),
                io::ErrorKind::NotFound,
                "no such stream",
            ),
        ] {
            let source = LiveSource::url(&url).unwrap();
            let shown = format!("{source:?}");
            let error =
                status_when(&set, set.add(source).unwrap(), |it| it.error.is_some()).error.unwrap();
            assert!(error.io_kind() == Some(kind) && error.to_string().contains(why), "{error:?}");
            assert!(shown.contains("127.0.0.1") && !format!("{shown} {set:?}").contains("s3c"));
        }
    });
}

#[test]
#[ignore = "needs FFmpeg and GStreamer's RTSP server"]
fn a_source_outlives_its_server_and_another_is_undisturbed() {
    let studio = Studio::new();
    let (clip, reference) = clip(&studio);
    let (steady, failing) = (Server::start(&clip, 0), Server::start(&clip, 0));
    with_rig(|rig| {
        let set = cameras(rig);
        let other = set.add(LiveSource::url(&steady.url(PASSWORD)).unwrap()).unwrap();
        let id = set.add(failing.source(Transport::Tcp)).unwrap();
        reference.check(&set, id);

        failing.signal("STOP");
        status_when(&set, id, |it| {
            it.error.as_ref().is_some_and(|it| it.kind() == ErrorKind::TimedOut)
        });
        reference.check(&set, other);
        let stale = set.newest(Which::All).into_iter().find(|it| it.source == id).unwrap();
        assert!(stale.age() >= quick().timeout && !stale.is_new);
        failing.signal("CONT");
        status_when(&set, id, |it| it.reconnected == 1);
        reference.check(&set, id);

        let port = failing.port;
        drop(failing);
        let is_refused =
            |error: &cuda_video::Error| error.io_kind() == Some(io::ErrorKind::ConnectionRefused);
        status_when(&set, id, |it| it.error.as_ref().is_some_and(is_refused));
        let _again = Server::start(&clip, port);
        status_when(&set, id, |it| it.reconnected == 2 && it.state == SourceState::Playing);
        reference.check(&set, id);
        assert!(set.status()[&other].error.is_none());
    });
}

#[test]
#[ignore = "needs FFmpeg and GStreamer's RTSP server"]
fn a_demuxer_reads_a_url_and_gives_up_on_a_frozen_server() {
    let studio = Studio::new();
    let server = Server::start(&clip(&studio).0, 0);
    let url: Url = server.url(PASSWORD).parse().unwrap();
    let open = |timeout| Demuxer::new(Input::url(&url, Transport::Tcp, timeout).unwrap(), None);
    assert_eq!(open(PATIENCE).unwrap().frame_rate().unwrap().terms(), (25, 1));
    server.signal("STOP");
    assert_eq!(open(quick().timeout / 10).unwrap_err().kind(), ErrorKind::TimedOut);
}

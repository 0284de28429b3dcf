//! Live sources, on servers that the tests start on loopback.

mod own;
mod rtsp;
mod sockets;

use std::collections::HashSet;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use cuda_video::decode::{Cameras, LiveFrame, LiveOptions, Reader, SourceId, SourceStatus, Which};

use super::output_of;
use crate::support::Rig;

/// A key frame each 0.4 s, and no B-frames.
const CAMERA: &str = "-c:v libx264 -preset ultrafast -g 10";
/// Only a failure takes so long, even on a busy machine.
const PATIENCE: Duration = Duration::from_secs(60);
const TICK: Duration = Duration::from_millis(10);

fn cameras(rig: &Rig) -> Cameras {
    Cameras::new(&Reader::new(&rig.gpu).unwrap())
}

fn quick() -> LiveOptions {
    LiveOptions {
        timeout: Duration::from_secs(2),
        longest_pause: Duration::from_millis(400),
        ..Default::default()
    }
}

#[track_caller]
fn eventually<T>(set: &Cameras, mut find: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "{set:#?}");
        thread::sleep(TICK);
    }
}

#[track_caller]
fn status_when(set: &Cameras, id: SourceId, holds: impl Fn(&SourceStatus) -> bool) -> SourceStatus {
    eventually(set, || set.status().remove(&id).filter(&holds))
}

#[track_caller]
fn next_frame(set: &Cameras, id: SourceId) -> LiveFrame {
    eventually(set, || set.newest(Which::New).into_iter().find(|it| it.source == id))
}

/// A clip's frames, as FFmpeg decodes them.
struct Reference(HashSet<Vec<u8>>);

impl Reference {
    fn of(path: &Path, (width, height): (usize, usize)) -> Self {
        let pixels = output_of(path, "-pix_fmt nv12 -f rawvideo");
        Self(pixels.chunks(width * height * 3 / 2).map(Vec::from).collect())
    }

    fn has(&self, live: &LiveFrame) -> bool {
        self.0.contains(&*live.frame.map_read().unwrap())
    }

    /// Fails unless the source's next few frames are among them.
    #[track_caller]
    fn check(&self, set: &Cameras, id: SourceId) {
        assert!((0..5).all(|_| self.has(&next_frame(set, id))));
    }
}

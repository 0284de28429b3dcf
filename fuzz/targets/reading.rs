//! A file's frames by their indices, and the same bytes as a live source. libavcodec decodes them, on the emulator.

#![no_main]

use std::io::{self, Cursor};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use cuda_video::Context;
use cuda_video::decode::{
    Cameras, Damage, Demuxer, FileOptions, Input, LiveSource, Reader, SourceState, Video,
};

static READER: LazyLock<Reader> =
    LazyLock::new(|| Reader::new(&Context::emulated().unwrap()).unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let options = FileOptions { damage: Damage::Conceal, ..Default::default() };
    if let Ok(video) =
        Demuxer::new(Input::bytes(bytes.to_vec()), None).and_then(|it| Video::new(&it, options))
    {
        let wanted = [video.len() - 1, 0, video.len() / 2];
        assert!(READER.frames(&video, wanted).unwrap().count() <= wanted.len());
    }

    // The stream is dropped once the source has read all that it can.
    let (alive, dropped) = mpsc::channel::<()>();
    let mut stream = Some(Watched { bytes: Cursor::new(bytes.to_vec()), _alive: alive });
    let set = Cameras::new(&READER);
    let id = set
        .add(LiveSource::bytes(move |_| stream.take().ok_or(io::ErrorKind::NotFound.into())))
        .unwrap();
    let _ = dropped.recv();
    while matches!(set.status()[&id].state, SourceState::Connecting | SourceState::Playing) {
        std::thread::sleep(Duration::from_micros(100));
    }
    // Only a panic ends such a source.
    assert_ne!(set.status()[&id].state, SourceState::Ended, "{set:#?}");
});

struct Watched {
    bytes: Cursor<Vec<u8>>,
    _alive: mpsc::Sender<()>,
}

impl io::Read for Watched {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        self.bytes.read(room)
    }
}

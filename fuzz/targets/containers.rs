//! IVF, Annex B with its parameter sets, MP4 and Matroska, from a file and from a pipe, and their index.

#![no_main]

use cuda_video::decode::{Damage, Demuxer, FileOptions, Input, Video};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for input in [Input::bytes(bytes.to_vec()), Input::stream(std::io::Cursor::new(bytes.to_vec()))]
    {
        let Ok(mut demuxer) = Demuxer::new(input, None) else { continue };
        // A packet takes some of the file, or an entry of its index that may stand for many.
        if (0..=bytes.len()).any(|_| !matches!(demuxer.next_packet(), Ok(Some(_)))) {
            demuxer.frame_rate();
        }
        if let Ok(video) =
            Video::new(&demuxer, FileOptions { damage: Damage::Skip, ..Default::default() })
        {
            assert!(video.times().is_sorted() && video.key_frames().next() == Some(0));
            assert!(video.index_at(video.duration()).is_err());
        }
    }
});

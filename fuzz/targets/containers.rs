//! IVF, Annex B with its parameter sets, MP4 and Matroska, from a file and from a pipe.

#![no_main]

use cuda_video::decode::{Demuxer, Input};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for input in [Input::bytes(bytes.to_vec()), Input::stream(std::io::Cursor::new(bytes.to_vec()))]
    {
        let Ok(mut demuxer) = Demuxer::new(input, None) else { continue };
        // A packet takes some of the file, or an entry of its index that may stand for many.
        if (0..=bytes.len()).any(|_| !matches!(demuxer.next_packet(), Ok(Some(_)))) {
            demuxer.frame_rate();
        }
    }
});

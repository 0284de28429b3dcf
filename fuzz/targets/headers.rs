//! What is read of a packet before a decoder sees it, and which pictures are let through.

#![no_main]
#![allow(dead_code, unused_imports, reason = "only a part of the library is here")]

use cuda_video as video;

mod error {
    pub(crate) struct Error;
    pub(crate) type Result<T> = std::result::Result<T, Error>;

    impl Error {
        pub(crate) fn unsupported(_: String) -> Self {
            Self
        }
    }
}

#[path = "../../cuda-video/src/demux"]
mod demux {
    pub(crate) mod colour;
    pub(crate) mod gate;
    pub(crate) mod headers;
    mod packet;
    mod peaks;

    pub(crate) use packet::Codec;

    fn ratio(_: u64, _: u64) -> Option<(u32, u32)> {
        None
    }

    pub(crate) fn read_while_opening(codec: Codec, packet: &[u8]) {
        headers::orientation(codec, packet);
        headers::visible_in_parameter_set(codec, packet);
    }
}

use demux::Codec::{Av1, H264, Hevc, Mjpeg, Mpeg2, Mpeg4, Vc1, Vp8, Vp9};

libfuzzer_sys::fuzz_target!(|packet: &[u8]| {
    for codec in [H264, Hevc, Vp8, Vp9, Av1, Mpeg2, Mpeg4, Vc1, Mjpeg] {
        demux::read_while_opening(codec, packet);
        let (mut scanner, mut gate) =
            (demux::headers::Scanner::new(codec), demux::gate::Gate::default());
        for (serial, part) in (0..).zip(scanner.split(packet).unwrap_or_default()) {
            scanner
                .scan(part, true)
                .map(|picture| gate.admit(codec, &picture, (serial, ()), |_, _, ()| ()));
        }
        scanner.lead_in();
    }
});

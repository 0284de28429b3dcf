//! IVF: a header, then each packet after its size and time.

use super::{Container, Opened, Parsed, Reader, Showing, Track, time_of, unsupported};
use crate::decode::{Codec, ratio};

struct Ivf {
    reader: Reader,
    /// So many ticks in so many seconds.
    clock: (u32, u32),
}

pub(super) fn open(mut reader: Reader) -> Parsed<Opened> {
    let _signature_and_version = reader.array::<6>()?;
    let start = u16::from_le_bytes(reader.array()?).into();
    let codec = match &reader.array()? {
        b"VP80" => Codec::Vp8,
        b"VP90" => Codec::Vp9,
        b"AV01" => Codec::Av1,
        b"H264" => Codec::H264,
        b"HEVC" | b"H265" => Codec::Hevc,
        other => return Err(unsupported(format_args!("the codec `{}`", other.escape_ascii()))),
    };
    let (width, height) =
        (u16::from_le_bytes(reader.array()?), u16::from_le_bytes(reader.array()?));
    let clock = (u32::from_le_bytes(reader.array()?), u32::from_le_bytes(reader.array()?));

    // Some writers tick once a frame, and others once a millisecond.
    let mut ivf = Ivf { reader, clock };
    ivf.reader.go_to(start)?;
    let step = ivf.first_step().unwrap_or(0);
    ivf.reader.go_to(start)?;
    let frame_rate = ratio(clock.0.into(), step.saturating_mul(clock.1.into()));
    Ok((Track { frame_rate, ..Track::new(codec, width.into(), height.into()) }, Box::new(ivf)))
}

impl Ivf {
    /// The size and the time of the next packet.
    fn packet_header(&mut self) -> Parsed<(u64, i64)> {
        Ok((
            u32::from_le_bytes(self.reader.array()?).into(),
            i64::from_le_bytes(self.reader.array()?),
        ))
    }

    fn first_step(&mut self) -> Parsed<u64> {
        let (size, first) = self.packet_header()?;
        self.reader.go_to(self.reader.position() + size)?;
        Ok(self.packet_header()?.1.abs_diff(first))
    }
}

impl Container for Ivf {
    fn read(&mut self, data: &mut Vec<u8>) -> Parsed<Option<Showing>> {
        if self.reader.peek()?.is_empty() {
            return Ok(None);
        }
        let (size, ticks) = self.packet_header()?;
        self.reader.append(size, data)?;
        Ok(Some(Showing::At(time_of(i128::from(ticks) * i128::from(self.clock.1), self.clock.0)?)))
    }
}

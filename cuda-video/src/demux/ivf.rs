//! IVF: a header, then each packet after its size and time.

use super::{
    Codec, Container, Entry, Opened, Parsed, Place, Reader, Showing, Track, Unpacker, for_ffmpeg,
    ratio,
};

struct Ivf {
    reader: Reader,
    codec: Codec,
    /// The clock's rate, as (ticks, seconds).
    clock: (u32, u32),
    /// The offset at which the current packet ends, and the next one's header starts.
    end: u64,
}

pub(super) fn open(mut reader: Reader, track: Option<usize>) -> Parsed<Opened> {
    let _signature_and_version = reader.array::<6>()?;
    let end = u16::from_le_bytes(reader.array()?).into();
    let codec = match &reader.array()? {
        b"VP80" => Codec::Vp8,
        b"VP90" => Codec::Vp9,
        b"AV01" => Codec::Av1,
        b"H264" => Codec::H264,
        b"HEVC" | b"H265" => Codec::Hevc,
        other => return Err(for_ffmpeg(format_args!("the codec `{}`", other.escape_ascii()))),
    };
    let (width, height) =
        (u16::from_le_bytes(reader.array()?), u16::from_le_bytes(reader.array()?));
    let clock = (u32::from_le_bytes(reader.array()?), u32::from_le_bytes(reader.array()?));
    // Most writers tick once a frame. For the others, the times tell.
    let frame_rate = ratio(clock.0.into(), clock.1.into());
    let described = Track { frame_rate, ..Track::new(codec, width.into(), height.into()) };
    Opened::single(described, track, Ivf { reader, codec, clock, end })
}

impl Container for Ivf {
    fn next(&mut self) -> Parsed<Option<Entry>> {
        self.reader.go_to(self.end)?;
        if self.reader.peek()?.is_empty() {
            return Ok(None);
        }
        let size = u32::from_le_bytes(self.reader.array()?);
        let ticks = i64::from_le_bytes(self.reader.array()?);
        self.end = self.reader.position() + u64::from(size);
        let showing = Showing::after(i128::from(ticks) * i128::from(self.clock.1), self.clock.0)?;
        let place = Place::new(self.reader.position(), size.into())?;
        Ok(Some(Entry { showing, place, ..Entry::default() }))
    }

    fn load(&mut self, _: &mut Entry, data: &mut Vec<u8>) -> Parsed<()> {
        self.reader.append(self.end - self.reader.position(), data)
    }

    fn unpacker(&self) -> Option<Unpacker> {
        Unpacker::verbatim(self.codec)
    }
}

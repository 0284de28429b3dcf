//! Reads Y4M and raw clips, a frame at a time, straight into the caller's memory.

use std::io::{self, BufRead, BufReader, Read, Seek};

use anyhow::{Context, Result, anyhow, bail, ensure};
use cuda_video::{Format, Layout, Ratio, Tags, VideoInfo};

use super::peeked::Peeked;
use super::pixels::{Census, Pixels};
use super::{Clip, Kind, Size, y4m};

/// Real header and frame lines are under 200 bytes.
const MAX_LINE: u64 = 4096;
pub(crate) const DEFAULT_RATE: Ratio = Ratio::new(25, 1).unwrap();
pub(super) const UNDESCRIBED: &str =
    "a raw file does not say what it holds: give --in-format and --in-size";

/// A format, with the tags that its name implies.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct NamedFormat(pub(crate) Format, pub(crate) Tags);

impl std::str::FromStr for NamedFormat {
    type Err = cuda_video::Error;

    fn from_str(name: &str) -> cuda_video::Result<Self> {
        Ok(Self(name.parse()?, Tags::of_format_name(name)))
    }
}

#[derive(clap::Args, Default, PartialEq)]
pub(crate) struct RawOptions {
    /// GStreamer's name or FFmpeg's
    #[arg(long, value_name = "FORMAT")]
    in_format: Option<NamedFormat>,
    /// The picture's size, without padding
    #[arg(long, value_name = "WxH")]
    in_size: Option<Size>,
    /// Bytes from one row of the first plane to the next; other planes are padded in proportion
    #[arg(long, value_name = "BYTES")]
    in_pitch: Option<usize>,
    /// The stored height, with padding
    #[arg(long, value_name = "ROWS")]
    in_rows: Option<usize>,
    /// Frames a second, of pictures and compressed video too [default: 25]
    #[arg(long, value_name = "N[/D]")]
    pub(crate) in_rate: Option<Ratio>,
}

pub(super) struct Packed {
    kind: Kind,
    reader: BufReader<Peeked>,
    clip: Clip,
    layout: Layout,
    /// The bytes of frames in a regular file.
    length: Option<u64>,
    /// The frame being read, from 1.
    frame: u64,
    /// Whether its pixels come next.
    is_unread: bool,
    header_bytes: u64,
    /// Where each frame starts, if a survey has found that their markers differ in length.
    offsets: Vec<u64>,
}

impl Packed {
    pub(super) fn open(file: Peeked, kind: Kind, raw: &RawOptions) -> Result<Self> {
        let (length, mut reader) = (file.length, BufReader::with_capacity(1 << 16, file));
        let (clip, layout, header_bytes) = match kind {
            Kind::Raw => raw.describe().map(|(clip, layout)| (clip, layout, 0))?,
            _ => {
                let (clip, bytes) = read_header(&mut reader)?;
                (clip, Layout::packed(clip.info), bytes)
            }
        };
        let length = length.map(|length| length.saturating_sub(header_bytes));
        let mut input = Self {
            kind,
            reader,
            clip,
            layout,
            length,
            frame: 0,
            is_unread: false,
            header_bytes,
            offsets: Vec::new(),
        };
        input.check_length().map(|()| input)
    }

    /// Catches a wrong description before anything is allocated for it.
    fn check_length(&mut self) -> Result<()> {
        let (Some(length), size) = (self.length, self.layout.size() as u64) else { return Ok(()) };
        ensure!(length > 0, "it holds no frames");
        if length < size || (self.kind == Kind::Raw && length % size != 0) {
            self.frame = length / size + 1;
            return Err(self.cut_off());
        }
        Ok(())
    }

    fn try_read(&mut self, mut pixels: &mut [u8]) -> io::Result<()> {
        let mut position = 0;
        for plane in self.layout.planes() {
            let rows_at_once = if plane.pitch == plane.row_bytes { plane.rows } else { 1 };
            for row in (0..plane.rows).step_by(rows_at_once) {
                let (start, len) =
                    (plane.offset + row * plane.pitch, rows_at_once * plane.row_bytes);
                let (now, later) = pixels.split_at_mut(len);
                skip(&mut self.reader, start - position)?;
                self.reader.read_exact(now)?;
                (position, pixels) = (start + len, later);
            }
        }
        skip(&mut self.reader, self.layout.size() - position)
    }

    /// Passes over the frame's pixels.
    fn pass(&mut self) -> io::Result<()> {
        let Some(length) = self.length else { return skip(&mut self.reader, self.layout.size()) };
        self.reader.seek_relative(self.layout.size() as i64)?;
        match self.reader.stream_position()? <= self.header_bytes + length {
            true => Ok(()),
            false => Err(io::ErrorKind::UnexpectedEof.into()),
        }
    }

    fn explain(&self, error: io::Error) -> anyhow::Error {
        if error.kind() == io::ErrorKind::UnexpectedEof { self.cut_off() } else { error.into() }
    }

    /// Whether the frame with this index starts where it would if no marker had parameters.
    fn has_plain_marker(&mut self, index: u64) -> Result<bool> {
        self.go_to(index)?;
        Ok(self.kind == Kind::Raw
            || read_line(&mut self.reader)?.strip_suffix(b"\n") == Some(y4m::FRAME.as_bytes()))
    }

    /// A frame's size in the file, with Y4M's shortest marker.
    fn frame_bytes(&self) -> u64 {
        (self.layout.size() + if self.kind == Kind::Y4m { y4m::FRAME.len() + 1 } else { 0 }) as u64
    }

    fn cut_off(&self) -> anyhow::Error {
        let (frame, size, info) = (self.frame, self.layout.size(), self.clip.info);
        let cause = match self.kind {
            Kind::Raw => "check --in-format, --in-size, --in-pitch and --in-rows",
            _ => "the file was not written or copied to its end, or its header is wrong",
        };
        anyhow!("frame {frame} is cut off, as a stored frame of {info} is {size} bytes: {cause}")
    }
}

impl Pixels for Packed {
    fn clip(&self) -> Clip {
        self.clip
    }

    fn estimate(&self) -> Option<u64> {
        self.length.map(|length| length / self.frame_bytes())
    }

    fn survey(&mut self) -> Result<Option<Census>> {
        let (Some(length), Some(frames)) = (self.length, self.estimate()) else { return Ok(None) };
        let mut census = Census { frames, is_sound: true };
        let is_even = length.is_multiple_of(self.frame_bytes());
        if !(is_even && self.has_plain_marker(0)? && self.has_plain_marker(frames - 1)?) {
            self.go_to(0)?;
            let mut offsets = Vec::new();
            // Reading the frames will come to any fault again, and report it.
            census.is_sound = loop {
                let offset = self.reader.stream_position()?;
                match self.advance(false) {
                    Ok(true) if self.pass().is_ok() => offsets.push(offset),
                    last => break matches!(last, Ok(false)),
                }
                self.is_unread = false;
            };
            (census.frames, self.offsets) = (offsets.len() as u64, offsets);
        }
        self.go_to(0).map(|()| Some(census))
    }

    fn go_to(&mut self, index: u64) -> Result<()> {
        let even = || self.header_bytes + index * self.frame_bytes();
        let offset = self.offsets.get(index as usize).copied().unwrap_or_else(even);
        let distance = offset.wrapping_sub(self.reader.stream_position()?).cast_signed();
        (self.frame, self.is_unread) = (index, false);
        Ok(self.reader.seek_relative(distance)?)
    }

    fn advance(&mut self, finished: bool) -> Result<bool> {
        if std::mem::take(&mut self.is_unread) {
            self.pass().map_err(|error| self.explain(error))?;
        }
        // In a file, the marker after the last frame wanted still shows whether that frame was whole.
        if (finished && self.length.is_none()) || self.reader.fill_buf()?.is_empty() {
            ensure!(self.frame > 0, "it holds no frames");
            return Ok(false);
        }
        self.frame += 1;
        if self.kind == Kind::Y4m {
            let line = read_line(&mut self.reader)?;
            match line.strip_prefix(y4m::FRAME.as_bytes()) {
                Some([b'\n'] | [b' ' | b'\r', .., b'\n']) => {}
                _ if y4m::FRAME.as_bytes().starts_with(&line) => ensure!(finished, self.cut_off()),
                _ => bail!(
                    "frame {} does not start with `FRAME`. The file is damaged, or its frames are not the {} bytes \
                     that {} takes: some writers pad rows, or cut odd-sized chroma, without saying so",
                    self.frame,
                    self.layout.size(),
                    self.clip.info,
                ),
            }
        }
        self.is_unread = !finished;
        Ok(!finished)
    }

    fn read(&mut self, pixels: &mut [u8]) -> Result<()> {
        self.is_unread = false;
        self.try_read(pixels).map_err(|error| self.explain(error))
    }
}

impl RawOptions {
    fn describe(&self) -> Result<(Clip, Layout)> {
        let (NamedFormat(format, tags), size) =
            self.in_format.zip(self.in_size).context(UNDESCRIBED)?;
        let info = VideoInfo::new(format, size.width, size.height).context("bad --in-size")?;
        let tight = Layout::packed(info).planes()[0];
        let layout = Layout::padded(
            info,
            self.in_pitch.unwrap_or(tight.pitch),
            self.in_rows.unwrap_or(tight.rows),
        )
        .context("bad --in-pitch or --in-rows")?;
        let info = info.with_tags(Tags { pixel_aspect: Some(Ratio::ONE), ..tags })?;
        Ok((Clip { info, rate: Some(self.rate()) }, layout))
    }

    pub(super) fn rate(&self) -> Ratio {
        self.in_rate.unwrap_or(DEFAULT_RATE)
    }

    /// Whether any option is given that only raw frames take.
    pub(super) fn is_given(&self) -> bool {
        !matches!(self, Self { in_format: None, in_size: None, in_pitch: None, in_rows: None, .. })
    }

    /// Fails if any option says what this kind of file says itself.
    pub(super) fn check(&self, kind: Kind) -> Result<()> {
        ensure!(
            !self.is_given() || kind == Kind::Raw,
            "it describes itself; --in-format, --in-size, --in-pitch and --in-rows are for raw files"
        );
        ensure!(
            self.in_rate.is_none() || kind != Kind::Y4m,
            "it describes itself; --in-rate is not for Y4M"
        );
        Ok(())
    }
}

/// Returns the header's length too.
fn read_header(reader: &mut impl BufRead) -> Result<(Clip, u64)> {
    let line = read_line(reader)?;
    let tags = line.get(y4m::SIGNATURE.len()..).unwrap_or_default();
    ensure!(line.ends_with(b"\n"), "the header is cut off, or longer than {MAX_LINE} bytes");
    Ok((y4m::parse_header(&String::from_utf8_lossy(tags))?, line.len() as u64))
}

fn read_line(reader: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    reader.take(MAX_LINE).read_until(b'\n', &mut line).map(|_| line)
}

fn skip(reader: &mut impl BufRead, bytes: usize) -> io::Result<()> {
    match io::copy(&mut reader.take(bytes as u64), &mut io::sink())? == bytes as u64 {
        true => Ok(()),
        false => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}

//! Opens an input once, and finds out from its first bytes what it is.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use cuda_video::decode::{self, Backend, Damage, Demuxer, LiveOptions, Transport};
use same_file::Handle;

use super::originals::Originals;
use super::packed::Packed;
use super::peeked::Peeked;
use super::pictures::Pictures;
use super::pixels::Pixels;
use super::{Kind, Location, jpeg, y4m};
use crate::selection::Selection;
use crate::source::Description;

const SIGNATURES: [(&[u8], Kind); 4] = [
    (y4m::SIGNATURE.as_bytes(), Kind::Y4m),
    (b"\x89PNG", Kind::Png),
    (jpeg::SIGNATURE, Kind::Jpeg),
    (b"\x93NUMPY", Kind::Npy),
];
/// A stream of Motion JPEG has its second picture within so many bytes.
const LONGEST_JPEG: u64 = 32 << 20;

#[derive(clap::Args, Default, PartialEq)]
pub(crate) struct CompressedOptions {
    /// The video track to read, as `info` numbers them
    #[arg(long, value_name = "N")]
    track: Option<usize>,
    /// `auto` takes the GPU, and the CPU for what that cannot decode [default: auto]
    #[arg(long, value_name = "auto|gpu|cpu", value_parser = parse_decoder)]
    decoder: Option<DecoderChoice>,
    /// At frames that are damaged or missing [default: fail, and skip for a URL]
    #[arg(long, value_name = "fail|skip|conceal")]
    damage: Option<Damage>,
    /// How RTSP's pictures travel [default: tcp]
    #[arg(long, value_name = "tcp|udp")]
    transport: Option<Transport>,
    /// How long a URL may take to open, and then for each picture [default: 5]
    #[arg(long, value_name = "SECONDS", value_parser = parse_timeout)]
    timeout: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq)]
struct DecoderChoice(Option<Backend>);

fn parse_decoder(text: &str) -> Result<DecoderChoice, &'static str> {
    let backend = (text != "auto").then(|| text.parse()).transpose();
    backend.map(DecoderChoice).map_err(|_| "expected auto, gpu or cpu")
}

fn parse_timeout(text: &str) -> Result<Duration, &'static str> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|it| !it.is_zero()).ok_or("expected a number of seconds above zero")
}

impl CompressedOptions {
    pub(crate) fn backend(&self) -> Option<Backend> {
        self.decoder.and_then(|choice| choice.0)
    }

    pub(crate) fn damage(&self, location: &Location) -> Damage {
        let usual = location.url().map(|_| LiveOptions::default().damage);
        self.damage.or(usual).unwrap_or_default()
    }
}

pub(crate) enum Contents {
    Pixels(Box<dyn Pixels>),
    Compressed(decode::Input, Box<Demuxer>),
}

/// An input whose kind is known.
pub(crate) struct Opened {
    pub(super) location: Location,
    pub(super) originals: Originals,
    pub(crate) contents: Contents,
    pub(super) selection: Selection,
}

impl Opened {
    /// The name counts only for raw frames, which have no signature, for a sequence of pictures, and to tell one
    /// JPEG from many.
    pub(crate) fn new(
        location: &Location,
        given: &Description,
        selection: Selection,
    ) -> Result<Self> {
        let mut originals = Originals::default();
        let contents = open(location, given, &selection, &mut originals)?;
        let is_plain = matches!(contents, Contents::Pixels(_));
        ensure!(!is_plain || given.compressed.track.unwrap_or(0) == 0, "it has only track 0");
        Ok(Self { location: location.clone(), originals, contents, selection })
    }
}

fn open(
    location: &Location,
    given: &Description,
    selection: &Selection,
    originals: &mut Originals,
) -> Result<Contents> {
    let (raw, path) = (&given.raw, location.path.as_deref());
    if let Some(url) = location.url() {
        raw.check(Kind::Compressed)?;
        let CompressedOptions { track, transport, timeout, .. } = given.compressed;
        let timeout = timeout.unwrap_or(LiveOptions::default().timeout);
        let input = decode::Input::url(&url?, transport.unwrap_or_default(), timeout)?;
        return Ok(Contents::Compressed(input.clone(), Box::new(Demuxer::new(input, track)?)));
    }
    let pictures = |name: Option<&Path>, originals: &mut Originals| {
        raw.check(Kind::Png)?;
        let name = name.context("a picture is read from a file, and not from a pipe")?;
        let pictures = Pictures::open(name, raw.rate(), given.tags(), selection)?;
        // One that cannot be opened is reported when its turn comes.
        for picture in pictures.files().flat_map(Handle::from_path) {
            originals.add(&picture)?;
        }
        Ok(Contents::Pixels(Box::new(pictures)))
    };
    if location.kind.is_picture() && path.is_some_and(|name| !name.exists()) {
        return pictures(path, originals);
    }
    let handle = path.map_or_else(Handle::stdin, Handle::from_path)?;
    originals.add(&handle)?;
    let source = Peeked::new(handle.as_file().try_clone()?)?;
    let signed = SIGNATURES.iter().find(|it| source.head().starts_with(it.0)).map(|it| it.1);
    let kind = match signed {
        _ if raw.is_given() && location.kind == Kind::Raw => Kind::Raw,
        None if raw.is_given() && location.kind != Kind::Compressed => Kind::Raw,
        // A phone's picture may have a gain map after it, so the name decides that too.
        Some(Kind::Jpeg) if location.kind != Kind::Jpeg && is_motion_jpeg(path, &source)? => {
            Kind::Compressed
        }
        signed => signed.unwrap_or(Kind::Compressed),
    };
    raw.check(kind)?;
    match kind {
        Kind::Npy => bail!("arrays are written, but not read"),
        Kind::Png | Kind::Jpeg => pictures(path.filter(|_| source.length.is_some()), originals),
        Kind::Y4m | Kind::Raw => Ok(Contents::Pixels(Box::new(Packed::open(source, kind, raw)?))),
        Kind::Compressed => {
            let is_empty = source.head().is_empty();
            let input = source.input();
            let demuxer = Demuxer::new(input.clone(), given.compressed.track);
            match (demuxer, location.kind) {
                (Ok(demuxer), _) => Ok(Contents::Compressed(input, Box::new(demuxer))),
                (Err(_), Kind::Raw) => bail!(super::packed::UNDESCRIBED),
                (Err(error), Kind::Y4m) if !is_empty => Err(error)
                    .context(format!("it is not Y4M, which starts with `{}`", y4m::SIGNATURE)),
                (Err(error), Kind::Png) if !is_empty => Err(error).context("it is not a PNG"),
                (Err(error), Kind::Jpeg) if !is_empty => Err(error).context("it is not a JPEG"),
                (Err(error), _) => Err(error.into()),
            }
        }
    }
}

/// For an input that starts as a JPEG does. A pipe is taken for a stream of them.
fn is_motion_jpeg(path: Option<&Path>, source: &Peeked) -> Result<bool> {
    let Some(path) = path.filter(|_| source.length.is_some()) else { return Ok(true) };
    let mut start = Vec::new();
    File::open(path)?.take(LONGEST_JPEG).read_to_end(&mut start)?;
    Ok(jpeg::is_stream(&start))
}

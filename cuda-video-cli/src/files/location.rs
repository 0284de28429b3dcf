//! What a name on the command line refers to, and which formats each kind of file can hold.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use cuda_video::decode::Url;
use cuda_video::{Component, Format};

use super::pattern::Pattern;
use super::{jpeg, png, y4m};

/// Stands for the input's name in an output's.
pub(crate) const NAME: &str = "{name}";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Y4m,
    Raw,
    Png,
    Jpeg,
    Npy,
    Compressed,
}

impl Kind {
    /// Whether a file holds one frame.
    pub(crate) fn is_picture(self) -> bool {
        matches!(self, Self::Png | Self::Jpeg)
    }

    /// Whether it is for viewers and models, which know nothing of fields, HDR or the shape of a pixel.
    pub(crate) fn is_still(self) -> bool {
        self.is_picture() || self == Self::Npy
    }
}

#[derive(Clone)]
pub(crate) struct Location {
    pub(crate) kind: Kind,
    /// None for standard input or output.
    pub(super) path: Option<PathBuf>,
    /// If it is written as a sequence of pictures.
    pub(super) pattern: Option<Pattern>,
}

impl Location {
    /// Its kind is by its name, which decides what is written but not what is read.
    pub(crate) fn new(name: &Path) -> Self {
        if name == Path::new("-") {
            return Self { kind: Kind::Y4m, path: None, pattern: None };
        }
        let kind = match name.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            _ if url_in(name).is_some() => Kind::Compressed,
            Some("y4m") => Kind::Y4m,
            Some("yuv" | "rgb" | "raw") => Kind::Raw,
            Some("png") => Kind::Png,
            Some("jpg" | "jpeg") => Kind::Jpeg,
            Some("npy") => Kind::Npy,
            _ => Kind::Compressed,
        };
        Self {
            kind,
            path: Some(name.to_owned()),
            pattern: Pattern::find(name).filter(|_| kind.is_picture()),
        }
    }

    /// Whether it is anything but standard input or output.
    pub(crate) fn is_file(&self) -> bool {
        self.path.is_some()
    }

    /// None unless it is meant as one.
    pub(crate) fn url(&self) -> Option<cuda_video::Result<Url>> {
        self.path.as_deref().and_then(url_in)
    }

    /// Without its folder and its extension. Of a URL, the host and the path, joined by hyphens.
    fn stem(&self) -> Option<String> {
        if self.url().is_some() {
            let shown = self.to_string();
            let words =
                shown.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
            return Some(words.skip(1).collect::<Vec<_>>().join("-"));
        }
        let stem = self.path.as_deref()?.file_stem()?.to_str()?;
        (![".", ".."].contains(&stem)).then(|| stem.to_owned())
    }

    /// Whether it differs from input to input.
    pub(crate) fn has_name(&self) -> bool {
        self.path.as_ref().and_then(|path| path.to_str()).is_some_and(|path| path.contains(NAME))
    }

    /// With the [stem](Self::stem) of `input` in place of `{name}`. Nothing in that name makes
    /// it a sequence or changes its kind.
    pub(crate) fn named_after(&self, input: &Self) -> Result<Self> {
        let Some(template) =
            self.path.as_ref().and_then(|path| path.to_str()).filter(|_| self.has_name())
        else {
            return Ok(self.clone());
        };
        let name = input
            .stem()
            .with_context(|| format!("{input} has no name that can stand for {NAME}"))?;
        let fill = |text: &str| text.replace(NAME, &name);
        Ok(Self {
            kind: self.kind,
            path: Some(fill(template).into()),
            pattern: self.pattern.as_ref().map(|it| it.map(fill)),
        })
    }

    /// Its folder, if that is named after the input, and so is ours to make.
    pub(crate) fn own_folder(&self, template: &Self) -> Option<&Path> {
        let given = template.path.as_deref()?.parent()?.to_str()?;
        self.path.as_deref()?.parent().filter(|_| given.contains(NAME))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.url(), &self.path) {
            (Some(Ok(url)), _) => url.fmt(f),
            // It may hold a password, and nothing says where.
            (Some(Err(_)), _) => f.write_str("the URL"),
            (None, Some(path)) => path.display().fmt(f),
            (None, None) => f.write_str("the pipe"),
        }
    }
}

fn url_in(name: &Path) -> Option<cuda_video::Result<Url>> {
    Some(name.to_string_lossy()).filter(|text| Url::is_meant(text)).map(|text| text.parse())
}

impl Location {
    /// The format to write: the one asked for, or else the one that keeps the most of `source`.
    pub(crate) fn format_for(&self, asked: Option<Format>, source: Format) -> Result<Format> {
        let is_named = |extension| {
            self.path
                .as_ref()
                .and_then(|it| it.extension())
                .is_some_and(|it| it.eq_ignore_ascii_case(extension))
        };
        let is_unlike_rgb = !source.is_rgb() || matches!(source, Format::Rgbp | Format::Gbr);
        let (name, held): (_, Vec<_>) = match self.kind {
            // A raw file holds any format, but by default none that belies its name.
            Kind::Raw if asked.is_none() && is_named("rgb") && is_unlike_rgb => {
                return Ok(Format::Rgb);
            }
            Kind::Raw if asked.is_none() && is_named("yuv") && source.is_rgb() => {
                ("YUV", y4m::formats().collect())
            }
            Kind::Raw | Kind::Npy => return Ok(asked.unwrap_or(source)),
            Kind::Compressed => bail!(
                "cannot tell the type of {self}: name a .y4m, .yuv, .rgb, .raw, .png, .jpg or .npy file. Compressed video is \
                 read, but not written; write Y4M to - and pipe it to `ffmpeg -i -`"
            ),
            Kind::Y4m => ("Y4M", y4m::formats().collect()),
            Kind::Png => ("PNG", png::formats().collect()),
            Kind::Jpeg => ("JPEG", jpeg::FORMATS.to_vec()),
        };
        let is_grey = |format: Format| !format.is_rgb() && !format.has(Component::Cb);
        // Pictures of video are for looking at.
        let depth =
            if self.kind.is_picture() && !held.contains(&source) { 8 } else { source.depth() };
        let difference = |format: &&Format| {
            (
                is_grey(**format) != is_grey(source),
                format.depth() < depth,
                format.has(Component::A) != source.has(Component::A),
                format.subsampling() != source.subsampling(),
                format.depth().abs_diff(depth),
            )
        };
        match asked.or(held.iter().min_by_key(difference).copied()) {
            Some(format) if held.contains(&format) => Ok(format),
            _ => {
                let held: Vec<_> = held.iter().map(|format| format.name()).collect();
                bail!(
                    "{name} cannot hold {}; use one of {}, or write a .raw file",
                    asked.unwrap_or(source),
                    held.join(", ")
                )
            }
        }
    }
}

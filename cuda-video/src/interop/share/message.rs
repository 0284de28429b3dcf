//! The protocol's messages. Each is one packet of words, with a space between them.

use std::fmt::{self, Display};
use std::str::{FromStr, Split};
use std::time::Duration;

use super::malformed;
use crate::{Error, Layout, Result, Tags, VideoInfo};

/// The version that is sent. Version 1 is read too: its frames have no pixel aspect and no peaks.
const VERSION: u32 = 2;
const ABSENT: &str = "-";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Message {
    Hello {
        device: [u8; 16],
    },
    /// Comes with the descriptor of a block of `size` bytes.
    Slot {
        slot: u64,
        size: usize,
        info: VideoInfo,
        layout: Layout,
    },
    Frame {
        sequence: u64,
        slot: u64,
        timestamp: Option<Duration>,
        tags: Tags,
    },
    Retire {
        slot: u64,
    },
    Release {
        sequence: u64,
    },
}

impl Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn optional(f: &mut fmt::Formatter<'_>, word: Option<impl Display>) -> fmt::Result {
            match word {
                Some(word) => write!(f, " {word}"),
                None => write!(f, " {ABSENT}"),
            }
        }

        match *self {
            Self::Hello { device } => {
                write!(f, "cuda-video {VERSION} {:032x}", u128::from_be_bytes(device))
            }
            Self::Slot { slot, size, info, layout } => {
                write!(
                    f,
                    "slot {slot} {size} {} {} {}",
                    info.format(),
                    info.width(),
                    info.height()
                )?;
                layout.planes().iter().try_for_each(|it| write!(f, " {} {}", it.offset, it.pitch))
            }
            Self::Frame { sequence, slot, timestamp, tags } => {
                write!(f, "frame {sequence} {slot}")?;
                optional(f, timestamp.map(|it| it.as_nanos()))?;
                optional(f, tags.matrix)?;
                optional(f, tags.range)?;
                optional(f, tags.siting)?;
                optional(f, tags.primaries)?;
                optional(f, tags.transfer)?;
                optional(f, tags.field_order)?;
                optional(f, tags.pixel_aspect)?;
                optional(f, tags.mastering_peak)?;
                optional(f, tags.max_cll)
            }
            Self::Retire { slot } => write!(f, "retire {slot}"),
            Self::Release { sequence } => write!(f, "release {sequence}"),
        }
    }
}

impl Message {
    pub(super) fn parse(packet: &[u8]) -> Result<Self> {
        let text = str::from_utf8(packet).ok().filter(|text| !text.contains(char::is_control));
        let text = text.ok_or_else(|| malformed("bytes that are not text"))?;
        let mut words = Words { rest: text.split(' '), text };
        let message = match words.word()? {
            "cuda-video" => {
                let version: u32 = words.next()?;
                if !(1..=VERSION).contains(&version) {
                    return Err(Error::unsupported(format!(
                        "the publisher speaks version {version} of the protocol, and this is version {VERSION}"
                    )));
                }
                let device = u128::from_str_radix(words.word()?, 16);
                Self::Hello { device: device.map_err(|why| words.refuse(why))?.to_be_bytes() }
            }
            "slot" => words.slot()?,
            "frame" => Self::Frame {
                sequence: words.next()?,
                slot: words.next()?,
                timestamp: words.timestamp()?,
                tags: Tags {
                    matrix: words.optional()?,
                    range: words.optional()?,
                    siting: words.optional()?,
                    primaries: words.optional()?,
                    transfer: words.optional()?,
                    field_order: words.optional()?,
                    pixel_aspect: words.added()?,
                    mastering_peak: words.added()?,
                    max_cll: words.added()?,
                },
            },
            "retire" => Self::Retire { slot: words.next()? },
            "release" => Self::Release { sequence: words.next()? },
            _ => return Err(words.refuse("it is no message of the protocol")),
        };
        words.rest.next().map_or(Ok(message), |_| Err(words.refuse("it has too many words")))
    }
}

struct Words<'a> {
    rest: Split<'a, char>,
    text: &'a str,
}

impl<'a> Words<'a> {
    fn refuse(&self, why: impl Display) -> Error {
        malformed(format_args!("`{}`, but {why}", self.text))
    }

    fn word(&mut self) -> Result<&'a str> {
        self.rest.next().ok_or_else(|| self.refuse("it has too few words"))
    }

    fn next<T: FromStr<Err: Display>>(&mut self) -> Result<T> {
        self.optional()?.ok_or_else(|| self.refuse("a required word is absent"))
    }

    fn optional<T: FromStr<Err: Display>>(&mut self) -> Result<Option<T>> {
        let word = Some(self.word()?).filter(|&word| word != ABSENT);
        word.map(str::parse).transpose().map_err(|why| self.refuse(why))
    }

    /// An optional word that version 1 does not have.
    fn added<T: FromStr<Err: Display>>(&mut self) -> Result<Option<T>> {
        if self.rest.clone().next().is_some() { self.optional() } else { Ok(None) }
    }

    fn timestamp(&mut self) -> Result<Option<Duration>> {
        const SECOND: u128 = 1_000_000_000;
        let Some(nanoseconds) = self.optional::<u128>()? else { return Ok(None) };
        let seconds = (nanoseconds / SECOND).try_into().map_err(|why| self.refuse(why))?;
        Ok(Some(Duration::new(seconds, (nanoseconds % SECOND) as u32)))
    }

    fn slot(&mut self) -> Result<Message> {
        let (slot, size) = (self.next()?, self.next()?);
        let info = VideoInfo::new(self.next()?, self.next()?, self.next()?);
        let info = info.map_err(|why| self.refuse(why))?;
        let places = info.format().planes().iter().map(|_| Ok((self.next()?, self.next()?)));
        let places = places.collect::<Result<Vec<_>>>()?;
        let layout = Layout::new(info, &places).map_err(|why| self.refuse(why))?;
        if layout.size() > size {
            return Err(self.refuse("the planes run past the memory's end"));
        }
        Ok(Message::Slot { slot, size, info, layout })
    }
}

//! Takes the selected frames of an input that can go straight to any frame.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cuda_video::decode::{Frames, Losses, Reader, Video};
use cuda_video::{Frame, ReadOnlyFrame};

use super::pixels::Pixels;
use super::shot::{Shot, Uploader};
use crate::selection::Pick;

/// Where a player goes on from.
#[derive(Clone, Copy)]
pub(crate) enum Seek {
    /// The frame that is on show at this time.
    Back(Duration),
    /// The first that begins at this time or later, or else the last.
    On(Duration),
}

pub(super) struct Fetch {
    /// There is at least one.
    picks: Vec<Pick>,
    /// How many of them have been passed.
    position: usize,
    /// How many more frames may be given. Fewer are given than picked if damaged ones are left out.
    left: u64,
    losses: Losses,
    store: Store,
}

enum Store {
    Pixels(Box<dyn Pixels>),
    Compressed(Box<Decoded>),
}

struct Decoded {
    reader: Reader,
    video: Video,
    /// None until they are first wanted, and after a seek.
    frames: Option<Frames>,
    /// Taken early, to describe the clip.
    first: Option<Frame>,
}

impl Fetch {
    pub(super) fn of_pixels(pixels: Box<dyn Pixels>, picks: Vec<Pick>) -> Self {
        Self {
            picks,
            position: 0,
            left: u64::MAX,
            losses: Losses::default(),
            store: Store::Pixels(pixels),
        }
    }

    pub(super) fn of_video(reader: &Reader, video: Video, picks: Vec<Pick>, limit: u64) -> Self {
        let losses = video.losses();
        let decoded = Decoded { reader: reader.clone(), video, frames: None, first: None };
        Self {
            picks,
            position: 0,
            left: limit,
            losses,
            store: Store::Compressed(Box::new(decoded)),
        }
    }

    /// Decodes a video's first frame, which is still to be given.
    pub(super) fn peek(&mut self) -> Result<Option<(&Frame, &Frames)>> {
        let Store::Compressed(decoded) = &mut self.store else { return Ok(None) };
        let first =
            decoded.frames(&self.picks)?.next().context("every selected frame is damaged")??;
        Ok(Some(&*decoded.first.insert(first)).zip(decoded.frames.as_ref()))
    }

    pub(super) fn next(&mut self, uploader: &Uploader) -> Result<Option<Shot>> {
        let (rest, Some(left)) = (&self.picks[self.position..], self.left.checked_sub(1)) else {
            return Ok(None);
        };
        let (frame, picks_left) = match &mut self.store {
            Store::Pixels(pixels) => {
                let Some(pick) = rest.first() else { return Ok(None) };
                pixels.go_to(pick.index)?;
                pixels.foresee(&mut rest[1..].iter().map(|it| it.index));
                ensure!(pixels.advance(false)?, "it has changed since it was opened");
                (uploader.upload(|bytes| pixels.read(bytes))?, rest.len() - 1)
            }
            Store::Compressed(decoded) => {
                let (first, frames) = (decoded.first.take(), decoded.frames(rest)?);
                let Some(frame) = first.map(Ok).or_else(|| frames.next()).transpose()? else {
                    self.losses.skipped += rest.len() as u64;
                    self.position = self.picks.len();
                    return Ok(None);
                };
                (uploader.tag(frame)?, frames.size_hint().1.unwrap_or(0))
            }
        };
        self.losses.skipped += rest.len().saturating_sub(picks_left + 1) as u64;
        (self.position, self.left) = (self.picks.len() - picks_left, left);
        Ok(Some(Shot {
            frame: ReadOnlyFrame::from(frame),
            time: self.picks[self.position - 1].time,
        }))
    }

    /// The file's own losses, and the picks that have been left out so far.
    pub(super) fn losses(&self) -> Losses {
        self.losses.clone()
    }

    pub(super) fn seek(&mut self, to: Seek) {
        self.position = match to {
            Seek::Back(time) => {
                self.picks.partition_point(|pick| pick.time <= time).saturating_sub(1)
            }
            Seek::On(time) => {
                self.picks.partition_point(|pick| pick.time < time).min(self.picks.len() - 1)
            }
        };
        self.left = u64::MAX;
        if let Store::Compressed(decoded) = &mut self.store {
            (decoded.frames, decoded.first) = (None, None);
        }
    }
}

impl Decoded {
    /// If none are under way, starts those of `picks`.
    fn frames(&mut self, picks: &[Pick]) -> Result<&mut Frames> {
        let indices = picks.iter().map(|pick| pick.index.try_into().unwrap_or(usize::MAX));
        Ok(match &mut self.frames {
            Some(frames) => frames,
            none => none.insert(self.reader.frames(&self.video, indices)?),
        })
    }
}

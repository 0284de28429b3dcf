//! Takes the selected frames of an input by going through it once.

use cuda_video::ReadOnlyFrame;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::time::Duration;

use anyhow::{Result, bail};
use cuda_video::Frame;
use cuda_video::decode::Losses;

use super::shot::{Shot, Uploader};
use crate::selection::{Picker, Selection, past_the_end};
use cuda_video::Ratio;

/// An input's frames, in order.
pub(super) trait Walkable: Send {
    /// Moves to the next frame, if there is one, and returns when it is on show.
    fn advance(&mut self) -> Result<Option<Range<Duration>>>;

    /// Takes the frame that `advance` last reached. A frame may also be passed over.
    fn take(&mut self, uploader: &Uploader) -> Result<Frame>;

    /// What has been passed over so far.
    fn losses(&self) -> Losses {
        Losses::default()
    }

    /// No more frames are wanted. Fails if what follows shows that the last was not whole.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

pub(super) struct Walk {
    input: Box<dyn Walkable>,
    selection: Selection,
    rate: Ratio,
    picker: Picker,
    /// How many frames have been reached, and when the last of them ends.
    reached: u64,
    end: Duration,
    /// Whether the input has ended while more frames were wanted.
    is_short: bool,
    /// How many have been given.
    given: usize,
    due: VecDeque<Shot>,
    /// The frames that a list wants later, and each index's last position in it.
    held: BTreeMap<u64, ReadOnlyFrame>,
    last_uses: BTreeMap<u64, usize>,
}

impl Walk {
    pub(super) fn new(input: impl Walkable + 'static, selection: &Selection, rate: Ratio) -> Self {
        Self {
            input: Box::new(input),
            selection: selection.clone(),
            rate,
            picker: selection.picker(),
            reached: 0,
            end: Duration::ZERO,
            is_short: false,
            given: 0,
            due: VecDeque::new(),
            held: BTreeMap::new(),
            last_uses: selection.listed().iter().copied().zip(0..).collect(),
        }
    }

    pub(super) fn next(&mut self, uploader: &Uploader) -> Result<Option<Shot>> {
        let shot = if self.last_uses.is_empty() {
            self.next_picked(uploader)
        } else {
            self.next_listed(uploader)
        }?;
        self.given += 1;
        Ok(shot)
    }

    pub(super) fn losses(&self) -> Losses {
        self.input.losses()
    }

    /// The input's length, if it has ended before `--duration` or `--frames` was reached.
    pub(super) fn short_length(&self) -> Option<Duration> {
        self.is_short.then_some(self.end)
    }

    fn next_picked(&mut self, uploader: &Uploader) -> Result<Option<Shot>> {
        while self.due.is_empty() {
            if self.picker.is_full() {
                return self.input.finish().map(|()| None);
            }
            let span = self.advance()?;
            let Some(span) = span.clone().filter(|span| !self.picker.is_over(span.start)) else {
                if self.given == 0 {
                    bail!(self.selection.why_empty(span.is_none().then_some(self.end)));
                }
                self.is_short =
                    span.is_none() && self.selection.has_end() && !self.picker.is_over(self.end);
                return Ok(None);
            };
            let times = self.picker.pick(span)?;
            if !times.is_empty() {
                let frame = ReadOnlyFrame::from(self.input.take(uploader)?);
                self.due.extend(times.into_iter().map(|time| Shot { frame: frame.clone(), time }));
            }
        }
        Ok(self.due.pop_front())
    }

    fn next_listed(&mut self, uploader: &Uploader) -> Result<Option<Shot>> {
        let Some(&wanted) = self.selection.listed().get(self.given) else {
            return self.input.finish().map(|()| None);
        };
        while !self.held.contains_key(&wanted) {
            let index = self.reached;
            if self.advance()?.is_none() {
                bail!(past_the_end(wanted, index));
            }
            if self.last_uses.contains_key(&index) {
                self.held.insert(index, ReadOnlyFrame::from(self.input.take(uploader)?));
            }
        }
        let frame = self.held[&wanted].clone();
        if self.last_uses[&wanted] == self.given {
            self.held.remove(&wanted);
        }
        Ok(Some(Shot { frame, time: self.rate.time_of(self.given as u64) }))
    }

    fn advance(&mut self) -> Result<Option<Range<Duration>>> {
        Ok(self
            .input
            .advance()?
            .inspect(|span| (self.reached, self.end) = (self.reached + 1, span.end)))
    }
}

//! Takes the selected frames of an input by going through it, for inputs that have no index.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use cuda_video::Frame;

use super::Ratio;
use super::shot::{Shot, Uploader};
use crate::selection::{Picker, Selection};

/// An input's frames, in order.
pub(super) trait Sequence: Send {
    /// Moves to the next frame, if there is one and the caller has not `finished`. Returns when it is on show.
    fn advance(&mut self, finished: bool) -> Result<Option<Range<Duration>>>;

    /// That frame. It need not be taken.
    fn take(&mut self, uploader: &Uploader) -> Result<Frame>;

    fn can_rewind(&self) -> bool;

    /// Goes back to before the first frame.
    fn rewind(&mut self) -> Result<()>;
}

pub(super) struct Walk {
    sequence: Box<dyn Sequence>,
    selection: Selection,
    rate: Ratio,
    picker: Picker,
    /// How many frames have been reached, and when the last of them ends.
    reached: (u64, Duration),
    /// How much of a list has been given, and the frames that it wants later if the input cannot go back.
    position: usize,
    held: BTreeMap<u64, Arc<Frame>>,
    /// For each index in a list, its last position there.
    last_uses: BTreeMap<u64, usize>,
    due: VecDeque<Shot>,
    /// Frames before this time are passed over.
    not_before: Duration,
    has_picked: bool,
}

impl Walk {
    pub(super) fn new(sequence: Box<dyn Sequence>, selection: &Selection, rate: Ratio) -> Self {
        Self {
            sequence,
            selection: selection.clone(),
            rate,
            picker: selection.picker(),
            reached: Default::default(),
            position: 0,
            held: BTreeMap::new(),
            last_uses: selection.listed().iter().copied().zip(0..).collect(),
            due: VecDeque::new(),
            not_before: Duration::ZERO,
            has_picked: false,
        }
    }

    pub(super) fn next(&mut self, uploader: &Uploader) -> Result<Option<Shot>> {
        if self.last_uses.is_empty() {
            self.next_picked(uploader)
        } else {
            self.next_listed(uploader)
        }
    }

    /// Goes on from `time`, as far as the input allows.
    pub(super) fn seek(&mut self, time: Duration) -> Result<()> {
        self.due.retain(|shot| shot.time >= time);
        self.not_before = time;
        if self.sequence.can_rewind() {
            (self.picker, self.position, self.due) = (self.selection.picker(), 0, VecDeque::new());
            self.rewind()?;
        }
        Ok(())
    }

    fn next_picked(&mut self, uploader: &Uploader) -> Result<Option<Shot>> {
        while self.due.is_empty() {
            let span = self.advance(self.picker.is_full())?;
            let Some(span) = span.clone().filter(|span| !self.picker.is_over(span.start)) else {
                if !self.has_picked {
                    bail!(self.selection.why_empty(span.is_none().then_some(self.reached.1)));
                }
                return Ok(None);
            };
            let mut times = self.picker.pick(span);
            self.has_picked |= !times.is_empty();
            times.retain(|&time| time >= self.not_before);
            if !times.is_empty() {
                let frame = Arc::new(self.sequence.take(uploader)?);
                self.due
                    .extend(times.into_iter().map(|time| Shot { frame: Arc::clone(&frame), time }));
            }
        }
        Ok(self.due.pop_front())
    }

    fn next_listed(&mut self, uploader: &Uploader) -> Result<Option<Shot>> {
        self.position = self.position.max(self.rate.frames_before(self.not_before) as usize);
        let Some(&wanted) = self.selection.listed().get(self.position) else {
            return self.advance(true).map(|_| None);
        };
        if !self.held.contains_key(&wanted) && wanted < self.reached.0 {
            self.rewind()?;
        }
        let can_rewind = self.sequence.can_rewind();
        while !self.held.contains_key(&wanted) {
            let index = self.reached.0;
            if self.advance(false)?.is_none() {
                bail!("there is no frame {wanted}, as its last is {}", index.saturating_sub(1));
            }
            if index == wanted || (!can_rewind && self.last_uses.get(&index) > Some(&self.position))
            {
                self.held.insert(index, Arc::new(self.sequence.take(uploader)?));
            }
        }
        let shot = Shot {
            frame: Arc::clone(&self.held[&wanted]),
            time: self.rate.time_of(self.position as u64),
        };
        if can_rewind || self.last_uses[&wanted] == self.position {
            self.held.remove(&wanted);
        }
        self.position += 1;
        Ok(Some(shot))
    }

    fn advance(&mut self, finished: bool) -> Result<Option<Range<Duration>>> {
        let span = self.sequence.advance(finished)?;
        Ok(span.inspect(|span| self.reached = (self.reached.0 + 1, span.end)))
    }

    fn rewind(&mut self) -> Result<()> {
        self.reached = Default::default();
        self.sequence.rewind()
    }
}

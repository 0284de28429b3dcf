//! Deinterlaces an input's frames, and gives the pictures their times.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::Result;
use cuda_video::{Context, Deinterlacer, FieldRate, Ratio, Stream};

use super::Shot;

/// What is asked of the deinterlacer.
#[derive(Clone, Copy)]
pub(crate) struct Deinterlacing {
    pub(crate) rate: FieldRate,
    /// Whether a progressive frame is given as often as an interlaced one, as a constant rate needs.
    pub(crate) is_even: bool,
    /// The most pictures to give.
    pub(crate) limit: u64,
}

impl Deinterlacing {
    /// How many pictures each interlaced frame gives.
    pub(super) fn pictures(self) -> u32 {
        if self.rate == FieldRate::Field { 2 } else { 1 }
    }
}

pub(super) struct Fields {
    asked: Deinterlacing,
    deinterlacer: Deinterlacer,
    stream: Stream,
    /// The time from a frame's first field to its second.
    period: Duration,
    /// For each picture that the deinterlacer owes, the times at which it is to be given.
    owed: VecDeque<Vec<Duration>>,
    ready: VecDeque<Shot>,
    /// Once the input has ended, why.
    ending: Option<Result<()>>,
}

impl Fields {
    /// `rate` is that of the pictures.
    pub(super) fn new(gpu: &Context, asked: Deinterlacing, rate: Ratio) -> Result<Self> {
        let (deinterlacer, stream) = (Deinterlacer::new(gpu, asked.rate), Stream::new(gpu)?);
        let (owed, ready, ending) = Default::default();
        Ok(Self { asked, deinterlacer, stream, period: rate.time_of(1), owed, ready, ending })
    }

    /// The frames that follow are from another place.
    pub(super) fn reset(&mut self) {
        self.deinterlacer.reset();
        (self.owed, self.ready, self.ending) = Default::default();
    }

    /// Whether it has given all the pictures that were asked for.
    pub(super) fn is_full(&self) -> bool {
        self.asked.limit == 0
    }

    /// The frames that were read before a fault come before it.
    pub(super) fn next(
        &mut self,
        mut read: impl FnMut() -> Result<Option<Shot>>,
    ) -> Result<Option<Shot>> {
        while self.asked.limit > 0 {
            if let Some(shot) = self.ready.pop_front() {
                self.asked.limit -= 1;
                return Ok(Some(shot));
            }
            if let Some(ending) = self.ending.take() {
                return ending.map(|()| None);
            }
            match read() {
                Ok(Some(shot)) => self.send(shot)?,
                ending => {
                    self.ending = Some(ending.map(drop));
                    self.deinterlacer.flush(&self.stream)?;
                }
            }
            while let Some(frame) = self.deinterlacer.receive() {
                let times = self.owed.pop_front().unwrap_or_default();
                self.ready
                    .extend(times.into_iter().map(|time| Shot { frame: frame.clone(), time }));
            }
        }
        Ok(None)
    }

    fn send(&mut self, Shot { frame, time }: Shot) -> Result<()> {
        let times =
            (0..self.asked.pictures()).map(|index| time.saturating_add(self.period * index));
        match frame.info().tags().is_interlaced() {
            true => self.owed.extend(times.map(|time| vec![time])),
            false if self.asked.is_even => self.owed.push_back(times.collect()),
            false => self.owed.push_back(vec![time]),
        }
        Ok(self.deinterlacer.send(&self.stream, frame)?)
    }
}

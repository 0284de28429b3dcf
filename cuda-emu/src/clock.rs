//! Vector clocks, which say what happens before what.

/// The index of a stream's queue, and of its entry in every clock. A later stream may take it over.
pub(crate) type StreamId = usize;

/// One operation: the `tick`-th of its stream, from 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    pub(crate) stream: StreamId,
    pub(crate) tick: u64,
}

/// For each stream, how many of its operations are known to be over.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock(Vec<u64>);

impl Clock {
    pub(crate) fn covers(&self, moment: Moment) -> bool {
        self.ticks(moment.stream) >= moment.tick
    }

    pub(crate) fn covers_all(&self, other: &Self) -> bool {
        other.moments().all(|moment| self.covers(moment))
    }

    pub(crate) fn ticks(&self, stream: StreamId) -> u64 {
        self.0.get(stream).copied().unwrap_or(0)
    }

    pub(crate) fn add(&mut self, moment: Moment) {
        if self.0.len() <= moment.stream {
            self.0.resize(moment.stream + 1, 0);
        }
        self.0[moment.stream] = self.0[moment.stream].max(moment.tick);
    }

    pub(crate) fn join(&mut self, other: &Self) {
        other.moments().for_each(|moment| self.add(moment));
    }

    /// The last covered operation of each stream.
    pub(crate) fn moments(&self) -> impl Iterator<Item = Moment> {
        self.0.iter().enumerate().map(|(stream, &tick)| Moment { stream, tick })
    }
}

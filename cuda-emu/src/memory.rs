//! Allocations, in host memory, each with the history that reveals a race.

use std::alloc::{self, Layout};
use std::collections::BTreeMap;
use std::ops::Range;

use crate::clock::{Clock, Moment};
use crate::state::Handle;

/// The alignment that a GPU's allocations have.
const ALIGNMENT: usize = 512;
/// The granularity of virtual memory, which is a whole number of pages on any host.
pub(crate) const GRANULARITY: usize = 64 << 10;
/// What fresh memory holds, so that nothing can count on zeros.
pub(crate) const POISON: u8 = 0xCD;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Device,
    Pinned,
    /// A reserved range of addresses.
    Virtual,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Device => "device memory",
            Self::Pinned => "pinned memory",
            Self::Virtual => "virtual memory",
        }
    }
}

/// What one operation did to part of one allocation.
#[derive(Clone)]
pub(crate) struct Access {
    pub(crate) addresses: Range<u64>,
    pub(crate) write: bool,
    pub(crate) moment: Moment,
    pub(crate) operation: &'static str,
}

impl Access {
    fn describe(&self) -> String {
        let verb = if self.write { "write" } else { "read" };
        format!("a {verb} by {} on stream {}", self.operation, self.moment.stream)
    }
}

pub(crate) struct Allocation {
    pub(crate) kind: Kind,
    pub(crate) context: Handle,
    pub(crate) addresses: Range<u64>,
    pub(crate) read_only: bool,
    layout: Layout,
    history: Vec<Access>,
}

impl Allocation {
    /// An access that the CPU has not waited for.
    pub(crate) fn unfinished(&self, host: &Clock) -> Option<String> {
        self.history.iter().find(|access| !host.covers(access.moment)).map(Access::describe)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `Memory::allocate` got this block with this layout.
        unsafe { alloc::dealloc(self.addresses.start as *mut u8, self.layout) }
    }
}

#[derive(Default)]
pub(crate) struct Memory(BTreeMap<u64, Allocation>);

impl Memory {
    /// Returns the address, or nothing if the host is out of memory or `bytes` is zero.
    pub(crate) fn allocate(&mut self, kind: Kind, context: Handle, bytes: usize) -> Option<u64> {
        let alignment = if kind == Kind::Virtual { GRANULARITY } else { ALIGNMENT };
        let layout = Layout::from_size_align(bytes, alignment).ok().filter(|_| bytes > 0)?;
        // SAFETY: the size is not zero, and the block is filled only if there is one.
        let start = unsafe {
            let block = std::ptr::NonNull::new(alloc::alloc(layout))?;
            block.write_bytes(POISON, bytes);
            block.as_ptr() as u64
        };
        let addresses = start..start + bytes as u64;
        self.0.insert(
            start,
            Allocation { kind, context, addresses, read_only: false, layout, history: Vec::new() },
        );
        Some(start)
    }

    pub(crate) fn starting_at(&mut self, start: u64) -> Option<&mut Allocation> {
        self.0.get_mut(&start)
    }

    pub(crate) fn remove(&mut self, start: u64) -> Option<Allocation> {
        self.0.remove(&start)
    }

    pub(crate) fn allocations(&self) -> impl Iterator<Item = &Allocation> {
        self.0.values()
    }

    /// The allocation that holds all of `addresses`.
    pub(crate) fn holding(&self, addresses: &Range<u64>) -> Option<&Allocation> {
        let (_, allocation) = self.0.range(..=addresses.start).next_back()?;
        (addresses.end <= allocation.addresses.end).then_some(allocation)
    }

    /// Adds an access by an operation that comes after the work in `before`. The error describes a
    /// race, or an access outside every allocation. Earlier accesses that are settled are forgotten.
    pub(crate) fn record(
        &mut self,
        access: Access,
        before: &Clock,
        is_settled: impl Fn(Moment) -> bool,
    ) -> Result<(), String> {
        let start = self.holding(&access.addresses).map(|allocation| allocation.addresses.start);
        let allocation = start.and_then(|start| self.0.get_mut(&start));
        let allocation = allocation
            .ok_or_else(|| format!("{} is outside every allocation", access.describe()))?;
        if access.write && allocation.read_only {
            return Err(format!("{} is to read-only memory", access.describe()));
        }
        let history = &mut allocation.history;

        let new = &access.addresses;
        let race = history.iter().find(|old| {
            let overlap = old.addresses.start < new.end && new.start < old.addresses.end;
            overlap && (old.write || access.write) && !before.covers(old.moment)
        });
        let outcome = race.map_or(Ok(()), |old| {
            Err(format!("{} races with {}", access.describe(), old.describe()))
        });
        history.retain(|old| {
            // Whatever would race with the old access would race with this one too.
            let inside = new.start <= old.addresses.start && old.addresses.end <= new.end;
            let is_hidden = inside && (access.write || !old.write);
            !(before.covers(old.moment) && (is_hidden || is_settled(old.moment)))
        });
        history.push(access);
        outcome
    }
}

//! The driver's functions take no argument that says which driver is meant. So that tests can run
//! side by side, each emulator claims a slot, and each slot has its own copy of the entry points.

use std::ffi::c_void;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::api;
use crate::state::State;

pub(crate) const COUNT: usize = 64;
/// A test runner may have more threads than there are slots, so a claim waits while others come and go.
const PATIENCE: Duration = Duration::from_secs(5);

static STATES: [Mutex<Option<Box<State>>>; COUNT] = [const { Mutex::new(None) }; COUNT];
/// A mask with one bit set for each claimed slot.
static CLAIMED: Mutex<u64> = Mutex::new(0);
static RELEASED: Condvar = Condvar::new();

macro_rules! for_each_slot {
    ($($eight:literal)*) => { [$(for_each_slot!(@ $eight: 0 1 2 3 4 5 6 7)),*] };
    (@ $eight:literal: $($one:literal)*) => { [$(api::export::<{ 8 * $eight + $one }>),*] };
}

type Resolver = fn(&str) -> *const c_void;
static RESOLVERS: [[Resolver; 8]; COUNT / 8] = for_each_slot!(0 1 2 3 4 5 6 7);

/// Where an emulator's state is kept.
pub(crate) enum Slot {
    Claimed(usize),
    /// Every slot was taken, so the emulator has no entry points.
    Refused(Mutex<Option<Box<State>>>),
}

impl Slot {
    pub(crate) fn claim(mut state: State) -> Self {
        let mut claimed = CLAIMED.lock().unwrap_or_else(PoisonError::into_inner);
        while *claimed == u64::MAX {
            let wait;
            (claimed, wait) =
                RELEASED.wait_timeout(claimed, PATIENCE).unwrap_or_else(PoisonError::into_inner);
            if wait.timed_out() && *claimed == u64::MAX {
                return Self::Refused(Mutex::new(Some(Box::new(state))));
            }
        }
        let index = claimed.trailing_ones() as usize;
        *claimed |= 1 << index;
        state.slot = index;
        *lock(index) = Some(Box::new(state));
        Self::Claimed(index)
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, Option<Box<State>>> {
        match self {
            Self::Claimed(index) => lock(*index),
            Self::Refused(state) => state.lock().unwrap_or_else(PoisonError::into_inner),
        }
    }

    pub(crate) fn export(&self, name: &str) -> *const c_void {
        match self {
            Self::Claimed(index) => RESOLVERS.as_flattened()[*index](name),
            Self::Refused(_) => std::ptr::null(),
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Self::Claimed(index) = *self {
            *lock(index) = None;
            *CLAIMED.lock().unwrap_or_else(PoisonError::into_inner) &= !(1 << index);
            // Every claim that is waiting starts its time again.
            RELEASED.notify_all();
        }
    }
}

pub(crate) fn lock(index: usize) -> MutexGuard<'static, Option<Box<State>>> {
    STATES[index].lock().unwrap_or_else(PoisonError::into_inner)
}

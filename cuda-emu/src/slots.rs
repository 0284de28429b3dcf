//! The driver's functions take no argument that says which driver is meant. So that tests can run
//! side by side, each emulator claims a slot, and each slot has its own copy of the entry points.

use std::ffi::c_void;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use crate::api;
use crate::state::State;

const COUNT: usize = 64;

static STATES: [Mutex<Option<Box<State>>>; COUNT] = [const { Mutex::new(None) }; COUNT];
/// One bit for each slot.
static CLAIMED: Mutex<u64> = Mutex::new(0);
static RELEASED: Condvar = Condvar::new();

macro_rules! for_each_slot {
    ($($eight:literal)*) => { [$(for_each_slot!(@ $eight: 0 1 2 3 4 5 6 7)),*] };
    (@ $eight:literal: $($one:literal)*) => { [$(api::export::<{ 8 * $eight + $one }>),*] };
}

type Resolver = fn(&str) -> *const c_void;
static RESOLVERS: [[Resolver; 8]; COUNT / 8] = for_each_slot!(0 1 2 3 4 5 6 7);

pub(crate) struct Slot(usize);

impl Slot {
    pub(crate) fn claim(mut state: State) -> Self {
        let claimed = CLAIMED.lock().unwrap_or_else(PoisonError::into_inner);
        let mut claimed = RELEASED
            .wait_while(claimed, |claimed| *claimed == u64::MAX)
            .unwrap_or_else(PoisonError::into_inner);
        let index = claimed.trailing_ones() as usize;
        *claimed |= 1 << index;
        state.slot = index;
        *lock(index) = Some(Box::new(state));
        Self(index)
    }

    pub(crate) fn lock(&self) -> MutexGuard<'static, Option<Box<State>>> {
        lock(self.0)
    }

    pub(crate) fn export(&self, name: &str) -> *const c_void {
        RESOLVERS.as_flattened()[self.0](name)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        *self.lock() = None;
        *CLAIMED.lock().unwrap_or_else(PoisonError::into_inner) &= !(1 << self.0);
        RELEASED.notify_one();
    }
}

pub(crate) fn lock(index: usize) -> MutexGuard<'static, Option<Box<State>>> {
    STATES[index].lock().unwrap_or_else(PoisonError::into_inner)
}

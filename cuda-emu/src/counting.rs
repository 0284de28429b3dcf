//! Counts the heap allocations of the code under test.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use crate::api::IN_DRIVER;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

/// The system's allocator with a count, for use as a `#[global_allocator]`.
#[derive(Debug)]
pub struct CountingAllocator;

impl CountingAllocator {
    /// This thread's allocations so far, without those that an emulator made.
    pub fn allocations(&self) -> u64 {
        ALLOCATIONS.get()
    }
}

// SAFETY: it only forwards to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + u64::from(!IN_DRIVER.get()));
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

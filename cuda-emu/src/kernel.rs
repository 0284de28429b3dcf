//! Runs kernels that were compiled for the host against `cuda_emu.h`. Each thread of a block is a
//! coroutine, so that it can stop at a barrier.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use crate::memory::Memory;
use crate::state::Handle;

const WARP: usize = 32;
const STACK_BYTES: usize = 256 << 10;

/// A kernel compiled for the host: the static that `CUDA_EMU_KERNEL` in `cuda_emu.h` defines.
#[derive(Debug)]
#[repr(C)]
pub struct Kernel {
    name: *const c_char,
    pub(crate) parameter_bytes: usize,
    run: unsafe extern "C" fn(*const c_void, *const u8),
}

// SAFETY: it is immutable, and the name is a string literal.
unsafe impl Sync for Kernel {}

impl Kernel {
    pub(crate) fn name(&'static self) -> &'static str {
        // SAFETY: only the macro makes a `Kernel`, and it points this at a string literal.
        unsafe { CStr::from_ptr(self.name) }.to_str().unwrap_or_default()
    }
}

/// The values given on the first line of a module's PTX.
pub(crate) type Constants = HashMap<String, c_int>;

/// The coroutines' stacks, kept between launches.
#[derive(Default)]
pub(crate) struct Stacks(Vec<DefaultStack>);

pub(crate) struct Launch {
    pub(crate) kernel: &'static Kernel,
    pub(crate) constants: Arc<Constants>,
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) parameter: Vec<u8>,
}

/// What a launch did to memory.
#[derive(Default)]
pub(crate) struct Trace {
    /// The extent of its reads, and of its writes (`true`), in each allocation. Each layer of the
    /// grid has its own, as a batch's frames may lie far apart in one allocation.
    pub(crate) accesses: Vec<(Range<u64>, bool)>,
    /// The bounds of the allocation behind each of those, and the layer.
    allocations: Vec<(Range<u64>, u32)>,
    pub(crate) fault: Option<String>,
}

/// The header's `Thread`, followed by what the callbacks need.
#[repr(C)]
struct Thread<'a> {
    thread_index: [u32; 3],
    block_index: [u32; 3],
    launch_id: u64,
    may_access: extern "C" fn(&Thread<'_>, u64, usize, bool) -> bool,
    constant: unsafe extern "C" fn(&Thread<'_>, *const c_char) -> c_int,
    wait: extern "C" fn(&Thread<'_>, bool, bool) -> u32,
    yielder: &'a Yielder<u32, Stop>,
    run: &'a Run<'a>,
}

/// Whom a thread is waiting for. When its warp goes on, it is given all their votes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    Warp { vote: bool },
    Block,
}

type Running = Coroutine<u32, Stop, ()>;

struct Run<'a> {
    id: u64,
    launch: &'a Launch,
    memory: &'a Memory,
    context: Handle,
    trace: RefCell<Trace>,
}

impl Launch {
    pub(crate) fn run(&self, memory: &Memory, context: Handle, stacks: &mut Stacks) -> Trace {
        static LAUNCHES: AtomicU64 = AtomicU64::new(1);
        let id = LAUNCHES.fetch_add(1, Ordering::Relaxed);
        let run = Run { id, launch: self, memory, context, trace: RefCell::default() };
        let threads: Vec<_> = indices(self.block).collect();
        indices(self.grid).for_each(|block| run.block(block, &threads, stacks));
        run.trace.into_inner()
    }
}

fn indices([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}

impl Run<'_> {
    /// Runs each warp up to the block's next barrier in turn, until all have ended.
    fn block(&self, block_index: [u32; 3], threads: &[[u32; 3]], stacks: &mut Stacks) {
        let start = |&thread_index| {
            let stack = stacks
                .0
                .pop()
                .unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("no memory for a stack"));
            let body = move |yielder: &Yielder<u32, Stop>, _| {
                let launch_id = self.id;
                let thread = Thread {
                    thread_index,
                    block_index,
                    launch_id,
                    may_access,
                    constant,
                    wait,
                    yielder,
                    run: self,
                };
                // SAFETY: the parameter has the size that the kernel declared.
                unsafe {
                    (self.launch.kernel.run)(
                        (&raw const thread).cast(),
                        self.launch.parameter.as_ptr(),
                    )
                }
            };
            // SAFETY: every coroutine ends in this function, so none outlives what it borrows.
            unsafe { Coroutine::with_stack_unchecked(stack, body) }
        };
        let mut block: Vec<_> = threads.iter().map(start).collect();
        while !block.iter().all(Coroutine::done) {
            block.chunks_mut(WARP).for_each(|warp| self.warp(warp));
        }
        stacks.0.extend(block.into_iter().map(Coroutine::into_stack));
    }

    fn warp(&self, warp: &mut [Running]) {
        let mut votes = 0;
        loop {
            let (mut next, mut for_warp, mut for_block) = (0, false, false);
            for (lane, thread) in warp.iter_mut().enumerate().filter(|(_, thread)| !thread.done()) {
                match thread.resume(votes) {
                    CoroutineResult::Yield(Stop::Warp { vote }) => {
                        (next, for_warp) = (next | u32::from(vote) << lane, true);
                    }
                    CoroutineResult::Yield(Stop::Block) => for_block = true,
                    CoroutineResult::Return(()) => {}
                }
            }
            if for_warp && for_block {
                self.trace.borrow_mut().fault =
                    Some("a warp's threads wait at different barriers".into());
            }
            if !for_warp {
                return;
            }
            votes = next;
        }
    }
}

extern "C" fn may_access(thread: &Thread<'_>, address: u64, bytes: usize, write: bool) -> bool {
    let Run { memory, context, trace, .. } = thread.run;
    let Trace { accesses, allocations, fault } = &mut *trace.borrow_mut();
    let wanted = address..address.saturating_add(bytes as u64);
    let mut refuse = |why| {
        let verb = if write { "write" } else { "read" };
        fault.get_or_insert_with(|| format!("a {verb} of {bytes} bytes at {address:#x} {why}"));
        false
    };
    if !address.is_multiple_of(bytes as u64) {
        return refuse("is misaligned");
    }

    let layer = thread.block_index[2];
    let mut known =
        accesses.iter_mut().zip(&*allocations).rev().take_while(|(_, it)| it.1 == layer);
    let holds = |bounds: &Range<u64>| bounds.start <= wanted.start && wanted.end <= bounds.end;
    if let Some(((extent, _), _)) =
        known.find(|((_, wrote), (bounds, _))| *wrote == write && holds(bounds))
    {
        *extent = extent.start.min(wanted.start)..extent.end.max(wanted.end);
        return true;
    }
    match memory.holding(&wanted) {
        None => refuse("is outside every allocation"),
        Some(allocation) if allocation.context != *context => {
            refuse("is in another context's memory")
        }
        Some(allocation) => {
            allocations.push((allocation.addresses.clone(), layer));
            accesses.push((wanted, write));
            true
        }
    }
}

unsafe extern "C" fn constant(thread: &Thread<'_>, name: *const c_char) -> c_int {
    // SAFETY: the header passes a string literal.
    let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
    thread.run.launch.constants.get(&*name).copied().unwrap_or_else(|| {
        thread.run.trace.borrow_mut().fault = Some(format!("the PTX gives no value for {name}"));
        0
    })
}

extern "C" fn wait(thread: &Thread<'_>, for_block: bool, vote: bool) -> u32 {
    thread.yielder.suspend(if for_block { Stop::Block } else { Stop::Warp { vote } })
}

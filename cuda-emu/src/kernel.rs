//! Runs kernels that were compiled for the host against `cuda_emu.h`. Each thread of a block is a
//! coroutine, so that it can stop at a barrier.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ops::Range;
use std::sync::Arc;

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
    pub(crate) constant_bytes: usize,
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
pub(crate) type Constants = Vec<c_int>;

/// The coroutines' stacks, kept between launches.
#[derive(Default)]
pub(crate) struct Stacks(Vec<DefaultStack>);

pub(crate) struct Launch {
    pub(crate) kernel: &'static Kernel,
    pub(crate) constants: Arc<Constants>,
    pub(crate) grid: [u32; 3],
    pub(crate) block: [u32; 3],
    pub(crate) shared_bytes: usize,
    pub(crate) parameter: Vec<u8>,
    /// Whether it may start as soon as the launch before it has.
    pub(crate) overlaps: bool,
}

/// What a launch did to memory.
#[derive(Default)]
pub(crate) struct Trace {
    /// The extent of its reads, and of its writes (`true`), in each allocation. Each layer of the
    /// grid has its own, as a batch's frames may lie far apart in one allocation.
    pub(crate) accesses: Vec<(Range<u64>, bool)>,
    /// For each entry of `accesses`, the bounds of its allocation and its layer of the grid (`blockIdx.z`).
    allocations: Vec<(Range<u64>, u32)>,
    pub(crate) fault: Option<String>,
}

/// The header's `Thread`, followed by what the callbacks need.
#[repr(C)]
struct Thread<'a> {
    thread_index: [u32; 3],
    block_index: [u32; 3],
    block_size: [u32; 3],
    grid_size: [u32; 3],
    constants: *const c_int,
    shared: *mut u128,
    shared_bytes: usize,
    may_access: extern "C" fn(&Thread<'_>, u64, usize, bool) -> bool,
    fault: unsafe extern "C" fn(&Thread<'_>, *const c_char),
    wait: extern "C" fn(&Thread<'_>, bool),
    yielder: &'a Yielder<(), Stop>,
    run: &'a Run<'a>,
}

/// The kind of barrier at which a thread is waiting.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stop {
    Warp,
    Block,
}

type Running = Coroutine<(), Stop, ()>;

struct Run<'a> {
    launch: &'a Launch,
    memory: &'a Memory,
    context: Handle,
    trace: RefCell<Trace>,
}

impl Launch {
    pub(crate) fn run(&self, memory: &Memory, context: Handle, stacks: &mut Stacks) -> Trace {
        let run = Run { launch: self, memory, context, trace: RefCell::default() };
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
        let Launch { constants, block, grid, shared_bytes, .. } = self.launch;
        // Shared memory starts as all ones, so a float that is read before it is written is a NaN.
        let mut memory = vec![u128::MAX; shared_bytes.div_ceil(size_of::<u128>())];
        let shared = memory.as_mut_ptr();
        let start = |&thread_index| {
            let stack = stacks
                .0
                .pop()
                .unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("no memory for a stack"));
            let body = move |yielder: &Yielder<(), Stop>, ()| {
                let thread = Thread {
                    thread_index,
                    block_index,
                    block_size: *block,
                    grid_size: *grid,
                    constants: constants.as_ptr(),
                    shared,
                    shared_bytes: *shared_bytes,
                    may_access,
                    fault,
                    wait,
                    yielder,
                    run: self,
                };
                // SAFETY: the parameter and the constants have the sizes that the kernel declared.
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
        loop {
            let (mut for_warp, mut for_block) = (false, false);
            for thread in warp.iter_mut().filter(|thread| !thread.done()) {
                match thread.resume(()) {
                    CoroutineResult::Yield(Stop::Warp) => for_warp = true,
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

unsafe extern "C" fn fault(thread: &Thread<'_>, what: *const c_char) {
    // SAFETY: the header passes a string literal.
    let what = unsafe { CStr::from_ptr(what) };
    thread.run.trace.borrow_mut().fault.get_or_insert_with(|| what.to_string_lossy().into_owned());
}

extern "C" fn wait(thread: &Thread<'_>, for_block: bool) {
    thread.yielder.suspend(if for_block { Stop::Block } else { Stop::Warp });
}

//! Stream callbacks. As in NVIDIA's driver, they run on a thread of their own, which may not call CUDA.

use std::ffi::c_void;
use std::ptr;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, ThreadId};

use cuda_sys::{CUresult, CUstream};

use crate::clock::Clock;
use crate::slots;
use crate::state::{Handle, LOST};

pub(crate) struct Callback {
    pub(crate) after: Clock,
    pub(crate) function: unsafe extern "C" fn(CUstream, CUresult, *mut c_void),
    pub(crate) stream: Handle,
    pub(crate) data: usize,
}

#[derive(Default)]
pub(crate) struct Callbacks(Option<(Sender<Callback>, ThreadId)>);

impl Callbacks {
    pub(crate) fn is_this_thread(&self) -> bool {
        self.0.as_ref().is_some_and(|(_, id)| *id == thread::current().id())
    }

    pub(crate) fn add(&mut self, slot: usize, callback: Callback) {
        let (sender, _) = self.0.get_or_insert_with(|| {
            let (sender, callbacks) = mpsc::channel();
            (
                sender,
                thread::spawn(move || callbacks.into_iter().for_each(|it| run(slot, it)))
                    .thread()
                    .id(),
            )
        });
        sender.send(callback).expect("the thread runs until the emulator is dropped");
    }
}

fn run(slot: usize, Callback { after, function, stream, data }: Callback) {
    // The slot may have gone to another emulator.
    let status = match slots::lock(slot).as_mut().filter(|state| state.callbacks.is_this_thread()) {
        None => CUresult::CUDA_ERROR_DEINITIALIZED,
        Some(state) if state.lost => LOST,
        Some(state) => {
            state.synchronize(&after);
            CUresult::CUDA_SUCCESS
        }
    };
    // SAFETY: the caller of `cuStreamAddCallback` gave this function for this data.
    unsafe { function(stream as CUstream, status, ptr::with_exposed_provenance_mut(data)) }
}

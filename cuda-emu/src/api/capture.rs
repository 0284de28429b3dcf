//! Stream capture. No graph is built: this only shows which calls would have spoilt one.

use std::collections::HashMap;
use std::thread::{self, ThreadId};

use cuda_sys::{CUgraph, CUresult, CUstream, CUstreamCaptureMode, CUstreamCaptureStatus};

use super::Out;
use crate::clock::StreamId;
use crate::state::{Outcome, State, misuse};

const GLOBAL: CUstreamCaptureMode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;

/// The calls that NVIDIA's driver takes to be unsafe beside a capture.
const UNSAFE_CALLS: [&str; 8] = [
    "Alloc",
    "Free",
    "Synchronize",
    "Query",
    "cuModule",
    "cuCtxCreate",
    "cuCtxDestroy",
    "cuCtxSetLimit",
];

#[derive(Default)]
pub(crate) struct Captures {
    streams: HashMap<StreamId, CUstreamCaptureStatus>,
    /// The threads whose mode is not the default.
    modes: HashMap<ThreadId, CUstreamCaptureMode>,
}

impl Captures {
    pub(crate) fn is_capturing(&self, stream: StreamId) -> bool {
        self.streams.contains_key(&stream)
    }

    pub(crate) fn abandon(&mut self, stream: StreamId) {
        self.streams.remove(&stream);
    }

    pub(crate) fn admit(&mut self, name: &str) -> Outcome {
        if self.streams.is_empty()
            || !UNSAFE_CALLS.iter().any(|part| name.contains(part))
            || self.modes.contains_key(&thread::current().id())
        {
            return Ok(());
        }
        self.streams.values_mut().for_each(|status| {
            *status = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_INVALIDATED
        });
        Err(misuse(CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "it spoils a stream capture"))
    }
}

impl State {
    /// Every capture is taken as global, the strictest kind.
    pub(super) fn cuStreamBeginCapture_v2(
        &mut self,
        stream: CUstream,
        _mode: CUstreamCaptureMode,
    ) -> Outcome {
        self.captures
            .streams
            .insert(self.stream(stream)?, CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE);
        Ok(())
    }

    pub(super) fn cuStreamIsCapturing(
        &self,
        stream: CUstream,
        status: Out<CUstreamCaptureStatus>,
    ) -> Outcome {
        let found = self.captures.streams.get(&self.stream(stream)?).copied();
        status.set(found.unwrap_or(CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE))
    }

    pub(super) fn cuStreamEndCapture(&mut self, stream: CUstream, graph: Out<CUgraph>) -> Outcome {
        match self.captures.streams.remove(&self.stream(stream)?) {
            Some(CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_ACTIVE) => {
                graph.set(self.add_plain_object("graph")? as CUgraph)
            }
            Some(_) => Err(CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED.into()),
            None => {
                Err(misuse(CUresult::CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured"))
            }
        }
    }

    pub(super) fn cuGraphDestroy(&mut self, graph: CUgraph) -> Outcome {
        self.remove_plain_object("graph", graph.addr())
    }

    /// # Safety
    ///
    /// `mode` is valid.
    pub(super) unsafe fn cuThreadExchangeStreamCaptureMode(
        &mut self,
        mode: *mut CUstreamCaptureMode,
    ) -> Outcome {
        let (modes, thread) = (&mut self.captures.modes, thread::current().id());
        // SAFETY: by this function's contract.
        let wanted = unsafe { mode.replace(modes.remove(&thread).unwrap_or(GLOBAL)) };
        if wanted != GLOBAL {
            modes.insert(thread, wanted);
        }
        Ok(())
    }
}

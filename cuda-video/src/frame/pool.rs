//! Pools. A frame goes back with its fences, so its next user waits on the GPU and nobody on the CPU.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Condvar, PoisonError};

use super::Frame;
use super::frame::Body;
use crate::sync::Mutex;
use crate::{Context, Error, Result, VideoInfo};

/// A bounded set of frames of one description, reused so that steady work allocates nothing. Clones
/// share it.
///
/// A frame returns when it is dropped, and keeps its pixels. It may outlive the pool.
#[derive(Clone)]
#[doc(alias = "GstCudaBufferPool", alias = "GstCudaPoolAllocator")]
pub struct FramePool(Arc<Shared>);

pub(super) struct Shared {
    context: Context,
    info: VideoInfo,
    max: usize,
    state: Mutex<State>,
    returned: Condvar,
}

#[derive(Default)]
struct State {
    /// The longest idle comes first, as its work is the most likely to be over.
    idle: VecDeque<Box<Body>>,
    allocated: usize,
}

impl FramePool {
    /// Makes a pool of at most `max` frames, which are allocated as they are needed.
    pub fn new(context: &Context, info: VideoInfo, max: usize) -> Result<Self> {
        if max == 0 {
            return Err(Error::invalid("a pool needs room for at least one frame"));
        }
        let (state, returned) = Default::default();
        Ok(Self(Arc::new(Shared { context: context.clone(), info, max, state, returned })))
    }

    /// What its frames are.
    pub fn info(&self) -> VideoInfo {
        self.0.info
    }

    /// Takes a frame, and sleeps while all are held.
    pub fn acquire(&self) -> Result<Frame> {
        let pool = &self.0;
        let exhausted = |state: &mut State| state.idle.is_empty() && state.allocated == pool.max;
        let mut state = pool
            .returned
            .wait_while(pool.state.lock(), exhausted)
            .unwrap_or_else(PoisonError::into_inner);
        let body = match state.idle.pop_front() {
            Some(body) => body,
            None => {
                state.allocated += 1;
                drop(state);
                Body::pitched(&pool.context, pool.info).inspect_err(|_| {
                    pool.state.lock().allocated -= 1;
                    pool.returned.notify_one();
                })?
            }
        };
        Ok(Frame::from_body(body, Some(Arc::clone(pool))))
    }
}

impl Shared {
    pub(super) fn release(&self, mut body: Box<Body>) {
        if body.declared != self.info {
            (body.declared, body.info) = (self.info, self.info);
        }
        self.state.lock().idle.push_back(body);
        self.returned.notify_one();
    }
}

impl fmt::Debug for FramePool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FramePool").field("info", &self.0.info).field("max", &self.0.max).finish()
    }
}

//! A reader's GPU memory. Half is for decoders, and half for frames that are read ahead.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::{Context, Result};

/// By default a reader takes at most the GPU's memory divided by this.
const DEFAULT_DIVISOR: u64 = 8;

pub(super) struct Budget {
    stated: u64,
    /// Whether the caller stated no budget, in which case the budget shrinks when the GPU is nearly full.
    is_default: bool,
    bytes: AtomicU64,
    /// How many bytes of the half for frames have been granted.
    granted: AtomicU64,
}

/// Room for frames, which is given back when this is dropped.
pub(in crate::read) struct Grant {
    budget: Arc<Budget>,
    bytes: u64,
}

impl Budget {
    pub(super) fn new(context: &Context, bytes: Option<usize>) -> Result<Self> {
        let stated = match bytes {
            Some(bytes) => bytes as u64,
            None => context.device().total_memory()? as u64 / DEFAULT_DIVISOR,
        };
        Ok(Self { stated, is_default: bytes.is_none(), bytes: stated.into(), granted: 0.into() })
    }

    /// Fits a default budget to the memory that the GPU's other users have left free. The reader itself has `used`
    /// bytes.
    pub(super) fn refresh(&self, context: &Context, used: u64) -> Result<()> {
        if self.is_default {
            self.bytes.store(self.stated.min((context.free_memory()? as u64 + used) / 2), Relaxed);
        }
        Ok(())
    }

    pub(super) fn half(&self) -> u64 {
        self.bytes.load(Relaxed) / 2
    }

    pub(super) fn ungranted(&self) -> u64 {
        self.half().saturating_sub(self.granted.load(Relaxed))
    }

    pub(super) fn grant(self: &Arc<Self>, bytes: u64) -> Option<Grant> {
        let with_it = |granted: u64| granted.checked_add(bytes).filter(|&sum| sum <= self.half());
        self.granted
            .fetch_update(Relaxed, Relaxed, with_it)
            .ok()
            .map(|_| Grant { budget: Arc::clone(self), bytes })
    }
}

impl Grant {
    pub(super) fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Moves up to `bytes` of this grant into a new one.
    pub(in crate::read) fn split_off(&mut self, bytes: u64) -> Self {
        let bytes = bytes.min(self.bytes);
        self.bytes -= bytes;
        Self { budget: Arc::clone(&self.budget), bytes }
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        self.budget.granted.fetch_sub(self.bytes, Relaxed);
    }
}

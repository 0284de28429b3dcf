//! Tensors that are used again once nobody holds them.

use std::fmt;
use std::sync::Arc;

use super::Tensor;
use crate::sync::Mutex;
use crate::{Context, Result, TensorInfo};

/// Gives tensors of any shape, and takes each back when its last [`Arc`] is dropped. That drop never waits, and the
/// tensor's next use is ordered after the work that was queued on it. Threads can share the pool.
///
/// ```
/// # use cuda_video::*;
/// # let gpu = Context::emulated()?;
/// # let (stream, converter) = (Stream::new(&gpu)?, Converter::new(&gpu));
/// # let frame = Frame::new(&gpu, VideoInfo::new(Format::Nv12, 64, 48)?)?;
/// let pool = TensorPool::new(&gpu, 1 << 30);
/// let (tensor, _mappings) = pool.fill(TensorInfo::new(1, 32, 32), |tensor| {
///     converter.convert_to_tensor(&stream, [&frame], tensor, &Default::default())
/// })?;
/// assert_eq!(tensor.info().shape(), [1, 3, 32, 32]);
/// # Ok::<(), Error>(())
/// ```
pub struct TensorPool {
    context: Context,
    spare_bytes: usize,
    /// All the tensors, lent or spare, with the most recently filled last.
    tensors: Mutex<Vec<Arc<Tensor>>>,
}

impl TensorPool {
    /// An empty pool. Each [`fill`](Self::fill) also [trims](Self::trim) it to `spare_bytes`, in which the tensors that
    /// you hold do not count.
    pub fn new(context: &Context, spare_bytes: usize) -> Self {
        Self { context: context.clone(), spare_bytes, tensors: Mutex::default() }
    }

    /// Gives `write` a spare tensor or a new one, and then returns the tensor with `write`'s result. What `write`
    /// leaves unwritten may hold earlier pictures.
    ///
    /// # Errors
    ///
    /// As [`Tensor::new`], or the error that `write` returns.
    pub fn fill<T>(
        &self,
        info: TensorInfo,
        write: impl FnOnce(&mut Tensor) -> Result<T>,
    ) -> Result<(Arc<Tensor>, T)> {
        let mut tensor =
            self.take_spare(info).map_or_else(|| Tensor::new(&self.context, info), Ok)?;
        let outcome = write(&mut tensor);
        let tensor = Arc::new(tensor);
        self.tensors.lock().push(Arc::clone(&tensor));
        outcome.map(|value| (tensor, value))
    }

    fn take_spare(&self, info: TensorInfo) -> Option<Tensor> {
        let mut tensors = self.tensors.lock();
        // The oldest is the least likely to have work queued.
        let found = tensors.iter().position(|it| is_spare(it) && it.info() == info);
        let taken = found.map(|index| tensors.remove(index));
        drop(tensors);
        self.trim();
        taken.and_then(Arc::into_inner)
    }

    /// Frees the oldest spare tensors until the remaining spare ones fit in `spare_bytes`. That waits for their work.
    pub fn trim(&self) {
        let mut tensors = self.tensors.lock();
        let mut bytes: usize = tensors.iter().filter(|it| is_spare(it)).map(|it| it.bytes()).sum();
        let is_surplus = |tensor: &mut Arc<Tensor>| {
            let is_surplus = bytes > self.spare_bytes && is_spare(tensor);
            bytes = bytes.saturating_sub(if is_surplus { tensor.bytes() } else { 0 });
            is_surplus
        };
        let surplus: Vec<_> = tensors.extract_if(.., is_surplus).collect();
        // Freeing waits for the GPU, so unlock first.
        drop(tensors);
        drop(surplus);
    }
}

fn is_spare(tensor: &Arc<Tensor>) -> bool {
    Arc::strong_count(tensor) == 1
}

impl fmt::Debug for TensorPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TensorPool").field("spare_bytes", &self.spare_bytes).finish_non_exhaustive()
    }
}

//! Values that callers keep with a frame's memory.

use std::any::Any;
use std::fmt;
use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use super::Frame;

/// Names an attachment of type `T`. Every key is distinct, so libraries cannot collide.
///
/// An attachment belongs to the frame's memory: it survives recycling, and is dropped just before the
/// memory is released, with the context current and the GPU's work on the frame done.
///
/// ```
/// # use cuda_video::*;
/// static USES: Key<u32> = Key::new();
///
/// # let gpu = Context::emulated()?;
/// let pool = FramePool::new(&gpu, VideoInfo::new(Format::Nv12, 2, 2)?, 1)?;
/// pool.acquire()?.attach(&USES, 1);
/// assert_eq!(pool.acquire()?.attachment(&USES), Some(&1));
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[doc(alias = "gst_cuda_create_user_token", alias = "gst_cuda_quark_from_id")]
pub struct Key<T> {
    id: OnceLock<u64>,
    _type: PhantomData<fn(T) -> T>,
}

impl<T> Key<T> {
    /// A new key. Keep it in a `static`: each use of a `const` would be another key.
    pub const fn new() -> Self {
        Self { id: OnceLock::new(), _type: PhantomData }
    }

    fn id(&self) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        *self.id.get_or_init(|| NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl<T> Default for Key<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Key<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Key<{}>({})", std::any::type_name::<T>(), self.id())
    }
}

pub(super) type Attachments = std::collections::BTreeMap<u64, Box<dyn Any + Send + Sync>>;

impl Frame {
    /// Attaches `value`, and returns the one that `key` had before.
    #[doc(alias = "gst_cuda_memory_set_token_data")]
    pub fn attach<T: Any + Send + Sync>(&mut self, key: &Key<T>, value: T) -> Option<T> {
        let earlier = self.detach(key);
        self.body_mut().storage.attachments.insert(key.id(), Box::new(value));
        earlier
    }

    /// Removes the value attached under `key`, and returns it.
    pub fn detach<T: Any>(&mut self, key: &Key<T>) -> Option<T> {
        Some(*self.body_mut().storage.attachments.remove(&key.id())?.downcast().ok()?)
    }

    /// The value attached under `key`, if any.
    #[doc(alias = "gst_cuda_memory_get_token_data")]
    pub fn attachment<T: Any>(&self, key: &Key<T>) -> Option<&T> {
        self.body().storage.attachments.get(&key.id())?.downcast_ref()
    }

    /// Mutable access to the value attached under `key`, if any.
    pub fn attachment_mut<T: Any>(&mut self, key: &Key<T>) -> Option<&mut T> {
        self.body_mut().storage.attachments.get_mut(&key.id())?.downcast_mut()
    }
}

//! Importing semaphores.

use std::ffi::c_void;
use std::fmt;

use cuda_sys::{
    CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC, CUextSemaphore_st, CUexternalSemaphoreHandleType as Type,
};

use super::timeline::Timeline;
use super::{Handover, Signal, Wait};
use crate::driver::Handle;
use crate::frame::Fences;
use crate::sync::Mutex;
use crate::{Context, Error, Result, SharedHandle, Stream};

/// What an exported semaphore is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SemaphoreKind {
    /// Vulkan's opaque binary semaphore. A wait may be queued only after its signal has been.
    Binary,
    /// Vulkan's opaque timeline semaphore.
    Timeline,
    /// An `ID3D12Fence`.
    D3d12Fence,
    /// An `ID3D11Fence`.
    D3d11Fence,
    /// An `IDXGIKeyedMutex`.
    KeyedMutex,
    /// An `NvSciSyncObj`.
    NvSciSync,
}

/// A handle that stays the caller's.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum RawSemaphore {
    /// A shared NT handle.
    Nt(SemaphoreKind, *mut c_void),
    /// A global KMT handle, of a binary semaphore or a keyed mutex.
    Kmt(SemaphoreKind, *mut c_void),
    /// An `NvSciSyncObj`.
    NvSciSync(*const c_void),
}

/// Another API's semaphore. Dropping it waits for the signals and waits that are queued on it, so see
/// that the other side will signal what is being waited for.
///
/// ```no_run
/// # use cuda_video::{*, external::*};
/// # fn follow(stream: &Stream, handle: SharedHandle, device_uuid: [u8; 16]) -> Result<()> {
/// let timeline = Semaphore::import(stream.context(), handle, SemaphoreKind::Timeline, device_uuid)?;
/// timeline.wait(stream, Wait::Value(1))?; // for Vulkan's signal
/// // Queue some work.
/// timeline.signal(stream, Signal::Value(2))
/// # }
/// ```
#[doc(alias = "CUexternalSemaphore")]
pub struct Semaphore {
    pub(super) context: Context,
    pub(super) raw: Handle<CUextSemaphore_st>,
    pub(super) kind: SemaphoreKind,
    /// The fences of the queued signals. Each counts as a write, so that the signals take effect in the order in which
    /// they were checked.
    pub(super) signals: Mutex<Fences>,
    /// The fences of the queued waits. They are kept apart from the signals', since a wait may be for a signal that is
    /// queued later.
    pub(super) waits: Mutex<Fences>,
    pub(super) timeline: Mutex<Timeline>,
}

impl Semaphore {
    /// Imports a file descriptor, or on Windows an NT handle, that was exported on the GPU with the
    /// UUID `device`. The handle is used up whether or not this succeeds, and the driver checks it.
    ///
    /// A binary semaphore takes one wait for each signal. A wait that nothing signals never ends.
    ///
    /// # Errors
    ///
    /// [`WrongContext`](crate::ErrorKind::WrongContext) if `device` is not the context's GPU.
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if `kind` has no handle of this type, or the driver
    /// rejects the handle. [`Unsupported`](crate::ErrorKind::Unsupported) if the driver cannot import that kind.
    #[doc(alias = "cuImportExternalSemaphore")]
    pub fn import(
        context: &Context,
        handle: SharedHandle,
        kind: SemaphoreKind,
        device: [u8; 16],
    ) -> Result<Self> {
        #[cfg(windows)]
        // SAFETY: the handle is open. The driver takes its own reference.
        return unsafe {
            Self::import_raw(
                context,
                RawSemaphore::Nt(kind, std::os::windows::io::AsRawHandle::as_raw_handle(&handle)),
                device,
            )
        };

        #[cfg(unix)]
        {
            let type_ = match kind {
                SemaphoreKind::Binary => Type::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD,
                SemaphoreKind::Timeline => {
                    Type::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD
                }
                _ => return Err(Error::invalid(format!("a {kind:?} is never a file descriptor"))),
            };
            let mut description =
                CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC { type_, ..Default::default() };
            description.handle.fd = std::os::fd::AsRawFd::as_raw_fd(&handle);
            // SAFETY: the descriptor is open. The driver takes it if, and only if, it succeeds.
            unsafe { Self::from_description(context, &description, kind, device) }
                .inspect(|_| std::mem::forget(handle))
        }
    }

    /// As [`import`](Self::import), for the kinds of handle that have no owning type.
    ///
    /// # Errors
    ///
    /// As [`import`](Self::import).
    ///
    /// # Safety
    ///
    /// The handle is of the kind stated. A KMT handle's or NvSciSync's object outlives the semaphore.
    pub unsafe fn import_raw(
        context: &Context,
        handle: RawSemaphore,
        device: [u8; 16],
    ) -> Result<Self> {
        use RawSemaphore::{Kmt, Nt};
        use SemaphoreKind::{Binary, D3d11Fence, D3d12Fence, KeyedMutex, Timeline};

        let type_ = match handle {
            Nt(Binary, _) => Type::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32,
            Nt(Timeline, _) => Type::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_WIN32,
            Nt(D3d12Fence, _) => Type::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D12_FENCE,
            Nt(D3d11Fence, _) => Type::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D11_FENCE,
            Nt(KeyedMutex, _) => Type::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D11_KEYED_MUTEX,
            Kmt(Binary, _) => Type::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32_KMT,
            Kmt(KeyedMutex, _) => Type::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D11_KEYED_MUTEX_KMT,
            RawSemaphore::NvSciSync(_) => Type::CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_NVSCISYNC,
            Nt(kind, _) | Kmt(kind, _) => {
                return Err(Error::invalid(format!("a {kind:?} has no such handle")));
            }
        };
        let mut description = CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC { type_, ..Default::default() };
        let kind = match handle {
            Nt(kind, raw) | Kmt(kind, raw) => {
                description.handle.win32.handle = raw;
                kind
            }
            RawSemaphore::NvSciSync(object) => {
                description.handle.nvSciSyncObj = object;
                SemaphoreKind::NvSciSync
            }
        };
        // SAFETY: by this function's contract.
        unsafe { Self::from_description(context, &description, kind, device) }
    }

    /// # Safety
    ///
    /// The handle in `description` is valid.
    unsafe fn from_description(
        context: &Context,
        description: &CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC,
        kind: SemaphoreKind,
        device: [u8; 16],
    ) -> Result<Self> {
        context.require_device(device, "semaphore")?;
        let current = context.enter()?;
        // SAFETY: by this function's contract.
        let raw = Handle(unsafe { get!(current, cuImportExternalSemaphore(_, description)) }?);
        let (signals, waits, timeline) = Default::default();
        Ok(Self { context: context.clone(), raw, kind, signals, waits, timeline })
    }

    /// Signals the semaphore after the work queued so far on `stream`: see [`Handover::signal`].
    ///
    /// # Errors
    ///
    /// As [`Handover::signal`].
    pub fn signal(&self, stream: &Stream, signal: Signal) -> Result<()> {
        Handover::new().signal(stream, &[(self, signal)])
    }

    /// Makes later work on `stream` wait for the semaphore: see [`Handover::wait`].
    ///
    /// # Errors
    ///
    /// As [`Handover::wait`].
    pub fn wait(&self, stream: &Stream, wait: Wait) -> Result<()> {
        Handover::new().wait(stream, &[(self, wait)])
    }
}

impl Drop for Semaphore {
    fn drop(&mut self) {
        drop([self.signals.get_mut(), self.waits.get_mut()].map(std::mem::take));
        // SAFETY: every signal and wait has just been waited for.
        self.context
            .release(|current| unsafe { call!(current, cuDestroyExternalSemaphore(self.raw.0)) });
    }
}

impl fmt::Debug for Semaphore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Semaphore")
            .field("kind", &self.kind)
            .field("context", &self.context)
            .finish()
    }
}

//! A context's flags, limits and other properties.

use std::ops::RangeInclusive;

use cuda_sys::{CUctx_flags, CUfunc_cache, CUlimit, CUresult};

use super::Context;
use crate::{Error, ErrorKind, Result};

bitflags::bitflags! {
    /// How a context is created. Give at most one of the first three; with none, the driver chooses.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[doc(alias = "CUctx_flags")]
    pub struct ContextFlags: u32 {
        /// [`Context::synchronize`], and other libraries' waits, spin.
        const SPIN = CUctx_flags::CU_CTX_SCHED_SPIN.0 as _;
        /// Waits spin, but yield to other threads.
        const YIELD = CUctx_flags::CU_CTX_SCHED_YIELD.0 as _;
        /// Waits sleep.
        const BLOCKING_SYNC = CUctx_flags::CU_CTX_SCHED_BLOCKING_SYNC.0 as _;
        /// Kernels can address pinned host memory.
        const MAP_HOST = CUctx_flags::CU_CTX_MAP_HOST.0 as _;
        /// Local memory is not shrunk again after a kernel that needed more.
        const KEEP_LOCAL_MEMORY = CUctx_flags::CU_CTX_LMEM_RESIZE_TO_MAX.0 as _;
    }
}

/// A resource of a context whose size can be set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "CUlimit")]
#[non_exhaustive]
pub enum Limit {
    /// Bytes of each GPU thread's stack.
    StackSize,
    /// Bytes of the buffer behind a kernel's `printf`.
    PrintfBufferSize,
    /// Bytes of the heap behind a kernel's `malloc`.
    HeapSize,
    /// How deeply nested a kernel can be and still wait for those it launched.
    SyncDepth,
    /// How many launches from kernels can be pending.
    PendingLaunches,
    /// Bytes that the L2 cache fetches at once; a hint.
    L2FetchGranularity,
    /// Bytes of the L2 cache kept for persisting accesses; a hint.
    PersistingL2Size,
}

impl Limit {
    fn raw(self) -> CUlimit {
        match self {
            Self::StackSize => CUlimit::CU_LIMIT_STACK_SIZE,
            Self::PrintfBufferSize => CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE,
            Self::HeapSize => CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE,
            Self::SyncDepth => CUlimit::CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH,
            Self::PendingLaunches => CUlimit::CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT,
            Self::L2FetchGranularity => CUlimit::CU_LIMIT_MAX_L2_FETCH_GRANULARITY,
            Self::PersistingL2Size => CUlimit::CU_LIMIT_PERSISTING_L2_CACHE_SIZE,
        }
    }
}

/// How kernels would like on-chip memory divided between the L1 cache and shared memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[doc(alias = "CUfunc_cache")]
#[non_exhaustive]
pub enum CacheConfig {
    /// As the driver sees fit.
    #[default]
    NoPreference,
    /// More shared memory.
    PreferShared,
    /// More cache.
    PreferL1,
    /// Half each.
    PreferEqual,
}

impl CacheConfig {
    fn raw(self) -> CUfunc_cache {
        match self {
            Self::NoPreference => CUfunc_cache::CU_FUNC_CACHE_PREFER_NONE,
            Self::PreferShared => CUfunc_cache::CU_FUNC_CACHE_PREFER_SHARED,
            Self::PreferL1 => CUfunc_cache::CU_FUNC_CACHE_PREFER_L1,
            Self::PreferEqual => CUfunc_cache::CU_FUNC_CACHE_PREFER_EQUAL,
        }
    }
}

impl Context {
    /// The context's flags.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "cuCtxGetFlags")]
    pub fn flags(&self) -> Result<ContextFlags> {
        let current = self.enter()?;
        // SAFETY: the call only writes its result.
        unsafe { get!(current, cuCtxGetFlags(_)) }.map(ContextFlags::from_bits_retain)
    }

    /// The version of the API that created the context, such as 3020. This is not the driver's version.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "cuCtxGetApiVersion")]
    pub fn api_version(&self) -> Result<u32> {
        let mut version = 0;
        // SAFETY: the context is alive, and the call only writes its result.
        unsafe { call!(self.driver(), cuCtxGetApiVersion(self.as_raw(), &mut version)) }
            .map(|()| version)
    }

    /// The bytes of the GPU's memory that no context or process is using. Others may take them at any time, and an
    /// allocation may need more than it asks for. See also [`Device::total_memory`](crate::Device::total_memory).
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "cuMemGetInfo")]
    pub fn free_memory(&self) -> Result<usize> {
        let (current, mut total) = (self.enter()?, 0);
        // SAFETY: the call only writes its results.
        unsafe { get!(current, cuMemGetInfo_v2(_, &mut total)) }
    }

    /// The value of `limit`.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if the device has no such limit.
    #[doc(alias = "cuCtxGetLimit")]
    pub fn limit(&self, limit: Limit) -> Result<usize> {
        let current = self.enter()?;
        // SAFETY: the call only writes its result.
        unsafe { get!(current, cuCtxGetLimit(_, limit.raw())) }
    }

    /// Sets `limit`. The driver may round the value.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if the device has no such limit, or
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the driver refuses the value.
    #[doc(alias = "cuCtxSetLimit")]
    pub fn set_limit(&self, limit: Limit, value: usize) -> Result<()> {
        let current = self.enter()?;
        // SAFETY: the driver checks the value.
        unsafe { call!(current, cuCtxSetLimit(limit.raw(), value)) }
    }

    /// The preferred division of on-chip memory.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "cuCtxGetCacheConfig")]
    pub fn cache_config(&self) -> Result<CacheConfig> {
        let current = self.enter()?;
        // SAFETY: the call only writes its result.
        let raw = unsafe { get!(current, cuCtxGetCacheConfig(_)) }?;
        let preferences =
            [CacheConfig::PreferShared, CacheConfig::PreferL1, CacheConfig::PreferEqual];
        Ok(preferences.into_iter().find(|config| config.raw() == raw).unwrap_or_default())
    }

    /// Sets the preferred division of on-chip memory.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "cuCtxSetCacheConfig")]
    pub fn set_cache_config(&self, config: CacheConfig) -> Result<()> {
        let current = self.enter()?;
        // SAFETY: the value is one of the driver's.
        unsafe { call!(current, cuCtxSetCacheConfig(config.raw())) }
    }

    /// The priorities that the context's streams can have. The lowest number is the most urgent.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn stream_priorities(&self) -> Result<RangeInclusive<i32>> {
        let (current, mut most_urgent) = (self.enter()?, 0);
        // SAFETY: the call only writes its results.
        let least_urgent =
            unsafe { get!(current, cuCtxGetStreamPriorityRange(_, &mut most_urgent)) }?;
        Ok(most_urgent..=least_urgent)
    }

    /// Waits for all work in the context, other libraries' too, in the way that its flags say.
    ///
    /// That includes any stream that is being captured into a graph, which the driver then fails. A
    /// [stream](crate::Stream::synchronize) or a [frame](crate::Frame::synchronize) waits for less.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "cuCtxSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        let current = self.enter()?;
        // SAFETY: a context is current.
        unsafe { call!(current, cuCtxSynchronize()) }
    }

    /// Lets copies and kernels in this context reach the memory of `peer` directly. Copies work
    /// without this, through the host. It is no error if access is already enabled.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if this device cannot reach the peer's memory.
    /// [`WrongContext`](crate::ErrorKind::WrongContext) if `peer` belongs to another driver.
    #[doc(alias = "cuCtxEnablePeerAccess")]
    pub fn enable_peer_access(&self, peer: &Self) -> Result<()> {
        self.driver().require_same(peer.driver(), "peer")?;
        if !self.device().can_access_peer(peer.device())? {
            return Err(Error::new(
                ErrorKind::Unsupported,
                format!("{self:?} cannot reach the memory of {peer:?}"),
            ));
        }
        let current = self.enter()?;
        // SAFETY: both contexts are alive, and the driver ends the access with either.
        match unsafe { current.api().cuCtxEnablePeerAccess(peer.as_raw(), 0) } {
            CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED => Ok(()),
            status => current.check("cuCtxEnablePeerAccess", status),
        }
    }
}

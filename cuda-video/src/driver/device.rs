//! What can be asked of a GPU without starting it.

use std::ffi::{CStr, c_int};

use cuda_sys::{CUdevice, CUdevice_attribute};

use super::{Context, Driver, Version};
use crate::Result;

/// A GPU.
///
/// ```
/// # let driver = cuda_video::Driver::emulated(&cuda_video::emulator::Emulator::new())?;
/// let device = driver.device(0)?;
/// println!("{}, compute capability {}", device.name()?, device.compute_capability()?);
/// let gpu = device.primary_context()?;
/// assert_eq!(gpu.device(), &device);
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    driver: Driver,
    raw: CUdevice,
    ordinal: u32,
}

impl Device {
    pub(super) fn open(driver: &Driver, ordinal: u32) -> Result<Self> {
        // SAFETY: the call only writes its result.
        let raw = unsafe { get!(driver, cuDeviceGet(_, ordinal.cast_signed())) }?;
        Ok(Self { driver: driver.clone(), raw, ordinal })
    }

    /// The context that every library in the process shares on this device. Its flags stay as they are.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn primary_context(&self) -> Result<Context> {
        Context::retain_primary(self)
    }

    /// The driver that the device belongs to.
    pub fn driver(&self) -> &Driver {
        &self.driver
    }

    /// The device's number in this process, from 0.
    pub fn ordinal(&self) -> u32 {
        self.ordinal
    }

    /// The product's name.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn name(&self) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: the driver writes no more than it is told, which leaves the last zero.
        unsafe { call!(self.driver, cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.raw)) }?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
    }

    /// The identifier that is the same in every process and graphics API.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn uuid(&self) -> Result<[u8; 16]> {
        // SAFETY: the call only writes its result.
        let uuid = unsafe { get!(self.driver, cuDeviceGetUuid_v2(_, self.raw)) }?;
        Ok(uuid.bytes.map(|byte| byte as _))
    }

    /// The size of the device's memory, in bytes.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn total_memory(&self) -> Result<usize> {
        // SAFETY: the call only writes its result.
        unsafe { get!(self.driver, cuDeviceTotalMem_v2(_, self.raw)) }
    }

    /// The device's compute capability. Conversion needs 7.5 or later.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn compute_capability(&self) -> Result<Version> {
        Ok(Version {
            major: self
                .attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            minor: self
                .attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        })
    }

    /// The alignment, in bytes, that a texture's address must have.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "gst_cuda_context_get_texture_alignment")]
    pub fn texture_alignment(&self) -> Result<usize> {
        Ok(self.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)? as usize)
    }

    /// The alignment, in bytes, that a texture's pitch must have.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn texture_pitch_alignment(&self) -> Result<usize> {
        Ok(self.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT)?
            as usize)
    }

    /// Whether this device could reach the memory of another device directly: see [`Context::enable_peer_access`].
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    #[doc(alias = "gst_cuda_context_can_access_peer")]
    pub fn can_access_peer(&self, peer: &Self) -> Result<bool> {
        // SAFETY: the call only writes its result.
        Ok(self.driver == peer.driver
            && unsafe { get!(self.driver, cuDeviceCanAccessPeer(_, self.raw, peer.raw)) }? != 0)
    }

    pub(crate) fn multiprocessors(&self) -> Result<u32> {
        self.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)
    }

    pub(crate) fn shared_memory_per_multiprocessor(&self) -> Result<u32> {
        self.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)
    }

    pub(super) fn primary_is_active(&self) -> Result<bool> {
        let (mut flags, mut active) = (0, 0);
        // SAFETY: the call only writes its results.
        unsafe { call!(self.driver, cuDevicePrimaryCtxGetState(self.raw, &mut flags, &mut active)) }
            .map(|()| active != 0)
    }

    /// The driver's handle.
    pub fn as_raw(&self) -> CUdevice {
        self.raw
    }

    /// The most shared memory that a block can opt in to, which is more than the default limit.
    pub(crate) fn shared_memory_per_block(&self) -> Result<u32> {
        self.attribute(CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)
    }

    fn attribute(&self, attribute: CUdevice_attribute) -> Result<u32> {
        // SAFETY: the call only writes its result.
        unsafe { get!(self.driver, cuDeviceGetAttribute(_, attribute, self.raw)) }
            .map(c_int::cast_unsigned)
    }
}

//! OpenGL resources. Each map makes a new allocation and each unmap frees it, so a use of the last
//! map's pointer or array is reported.

use std::ffi::c_uint;

use cuda_gl_sys::CUGLDeviceList;
use cuda_sys::{
    CUDA_ARRAY3D_DESCRIPTOR, CUarray, CUarray_format, CUdevice, CUdeviceptr, CUgraphicsResource,
    CUresult, CUstream,
};

use super::Out;
use crate::gl::{Gl, Object, Texels};
use crate::memory::Kind;
use crate::state::{Outcome, State, misuse, stale};
use crate::work::{Rows, Work};

const KIND: &str = "graphics resource";
/// These two bits are the same in the flags of a registration and of a map.
const READ_ONLY: c_uint = 1;
const WRITE_DISCARD: c_uint = 2;

#[derive(Clone, Copy)]
pub(crate) struct Resource {
    object: Object,
    texels: Texels,
    register_flags: c_uint,
    map_flags: c_uint,
    mapped: Option<Rows>,
}

impl Resource {
    fn has(&self, flag: c_uint) -> bool {
        (self.register_flags | self.map_flags) & flag != 0
    }
}

impl State {
    fn gl(&self) -> Outcome<&'static Gl> {
        Ok(self
            .config
            .gl_interop
            .then(Gl::load)
            .flatten()
            .ok_or(CUresult::CUDA_ERROR_INVALID_GRAPHICS_CONTEXT)?)
    }

    fn register(
        &mut self,
        resource: Out<CUgraphicsResource>,
        object: Object,
        register_flags: c_uint,
    ) -> Outcome {
        let texels = self.gl()?.describe(object).ok_or(CUresult::CUDA_ERROR_INVALID_VALUE)?;
        let handle = self.add_plain_object(KIND)?;
        self.graphics.insert(
            handle,
            Resource { object, texels, register_flags, map_flags: 0, mapped: None },
        );
        resource.set(handle as CUgraphicsResource)
    }

    /// Fails unless the resource is `mapped`, or not, as the caller needs.
    fn resource(&mut self, resource: CUgraphicsResource, mapped: bool) -> Outcome<&mut Resource> {
        self.plain_object(KIND, resource.addr())?;
        match self.graphics.get_mut(&resource.addr()).ok_or_else(|| stale(KIND))? {
            found if found.mapped.is_some() == mapped => Ok(found),
            _ if mapped => {
                Err(misuse(CUresult::CUDA_ERROR_NOT_MAPPED, "the resource is not mapped"))
            }
            _ => Err(misuse(CUresult::CUDA_ERROR_ALREADY_MAPPED, "the resource is mapped")),
        }
    }

    pub(super) fn array(&self, array: CUarray) -> Outcome<(u64, Texels)> {
        let address = array.addr() as u64;
        let found =
            self.graphics.values().find(|it| it.mapped.is_some_and(|rows| rows.start == address));
        Ok((address, found.ok_or_else(|| stale("array"))?.texels))
    }

    pub(super) fn cuGLGetDevices_v2(
        &self,
        count: Out<c_uint>,
        devices: Out<CUdevice>,
        capacity: c_uint,
        _: CUGLDeviceList,
    ) -> Outcome {
        self.gl().map_err(|_| CUresult::CUDA_ERROR_NO_DEVICE)?;
        count.set(1).and_then(|()| if capacity > 0 { devices.set(0) } else { Ok(()) })
    }

    pub(super) fn cuGraphicsGLRegisterBuffer(
        &mut self,
        resource: Out<CUgraphicsResource>,
        name: c_uint,
        flags: c_uint,
    ) -> Outcome {
        self.register(resource, Object { name, target: None }, flags)
    }

    pub(super) fn cuGraphicsGLRegisterImage(
        &mut self,
        resource: Out<CUgraphicsResource>,
        name: c_uint,
        target: c_uint,
        flags: c_uint,
    ) -> Outcome {
        self.register(resource, Object { name, target: Some(target) }, flags)
    }

    pub(super) fn cuGraphicsResourceSetMapFlags_v2(
        &mut self,
        resource: CUgraphicsResource,
        flags: c_uint,
    ) -> Outcome {
        self.resource(resource, false).map(|resource| resource.map_flags = flags)
    }

    pub(super) fn cuGraphicsUnregisterResource(&mut self, resource: CUgraphicsResource) -> Outcome {
        self.resource(resource, false)?;
        self.graphics.remove(&resource.addr());
        self.remove_plain_object(KIND, resource.addr())
    }

    /// # Safety
    ///
    /// There are `count` resources, and their objects are as they were when they were registered.
    pub(super) unsafe fn cuGraphicsMapResources(
        &mut self,
        count: c_uint,
        resources: *mut CUgraphicsResource,
        stream: CUstream,
    ) -> Outcome {
        let (gl, stream) = (self.gl()?, self.stream(stream)?);
        // SAFETY: by this function's contract.
        for &handle in unsafe { std::slice::from_raw_parts(resources, count as usize) } {
            let resource = *self.resource(handle, false)?;
            let bytes = resource.texels.row_bytes() * resource.texels.height;
            let rows = Rows::one(self.allocate(Kind::Device, bytes)?, bytes);
            if !resource.has(WRITE_DISCARD) {
                // SAFETY: by this function's contract, and the allocation is that large.
                unsafe {
                    gl.transfer(resource.object, resource.texels, rows.start as *mut u8, false)
                };
            }
            self.enqueue(stream, Work::Transfer(rows, "a map"));
            self.resource(handle, false)?.mapped = Some(rows);
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for `cuGraphicsMapResources`.
    pub(super) unsafe fn cuGraphicsUnmapResources(
        &mut self,
        count: c_uint,
        resources: *mut CUgraphicsResource,
        stream: CUstream,
    ) -> Outcome {
        let (gl, stream) = (self.gl()?, self.stream(stream)?);
        // SAFETY: by this function's contract.
        for &handle in unsafe { std::slice::from_raw_parts(resources, count as usize) } {
            let resource = self.resource(handle, true)?;
            let (Some(rows), resource) = (resource.mapped.take(), *resource) else { continue };
            self.enqueue(stream, Work::Transfer(rows, "an unmap"));
            self.run_everything();
            if !resource.has(READ_ONLY) {
                // SAFETY: by this function's contract, and the map's allocation is as large as the object.
                unsafe {
                    gl.transfer(resource.object, resource.texels, rows.start as *mut u8, true)
                };
            }
            self.memory.remove(rows.start);
        }
        Ok(())
    }

    pub(super) fn cuGraphicsResourceGetMappedPointer_v2(
        &mut self,
        address: Out<CUdeviceptr>,
        bytes: Out<usize>,
        resource: CUgraphicsResource,
    ) -> Outcome {
        let resource = self.resource(resource, true)?;
        let rows = resource
            .mapped
            .filter(|_| resource.object.target.is_none())
            .ok_or(CUresult::CUDA_ERROR_NOT_MAPPED_AS_POINTER)?;
        address.set(rows.start).and(bytes.set(rows.bytes))
    }

    pub(super) fn cuGraphicsSubResourceGetMappedArray(
        &mut self,
        array: Out<CUarray>,
        resource: CUgraphicsResource,
        _layer: c_uint,
        _level: c_uint,
    ) -> Outcome {
        let resource = self.resource(resource, true)?;
        let rows = resource
            .mapped
            .filter(|_| resource.object.target.is_some())
            .ok_or(CUresult::CUDA_ERROR_NOT_MAPPED_AS_ARRAY)?;
        array.set(rows.start as CUarray)
    }

    pub(super) fn cuArray3DGetDescriptor_v2(
        &self,
        descriptor: Out<CUDA_ARRAY3D_DESCRIPTOR>,
        array: CUarray,
    ) -> Outcome {
        let (_, texels) = self.array(array)?;
        descriptor.set(CUDA_ARRAY3D_DESCRIPTOR {
            Width: texels.width,
            Height: texels.height,
            Format: [
                CUarray_format::CU_AD_FORMAT_UNSIGNED_INT8,
                CUarray_format::CU_AD_FORMAT_UNSIGNED_INT16,
            ][texels.sample_bytes - 1],
            NumChannels: texels.channels as c_uint,
            ..Default::default()
        })
    }
}

//! The driver's OpenGL functions. The build script binds each signature named here.

use crate::bindings::*;

cuda_sys::function_table! {
    /// The CUDA driver's OpenGL functions. `cuWGLGetDevice` exists only on Windows.
    pub struct GlApi;

    required {
        cuGLGetDevices_v2: PFN_cuGLGetDevices_v6050,
        cuGraphicsGLRegisterBuffer: PFN_cuGraphicsGLRegisterBuffer_v3000,
        cuGraphicsGLRegisterImage: PFN_cuGraphicsGLRegisterImage_v3000,
    }

    optional {
        cuWGLGetDevice: PFN_cuWGLGetDevice_v2020,

        #[deprecated = "any CUDA context works with OpenGL"]
        cuGLCtxCreate_v2: PFN_cuGLCtxCreate_v3020,
        #[deprecated = "no initialisation is needed"]
        cuGLInit: PFN_cuGLInit_v2000,
        #[deprecated = "use `cuGraphicsGLRegisterBuffer`"]
        cuGLRegisterBufferObject: PFN_cuGLRegisterBufferObject_v2000,
        #[deprecated = "use `cuGraphicsMapResources`"]
        cuGLMapBufferObject_v2: PFN_cuGLMapBufferObject_v3020,
        #[deprecated = "use `cuGraphicsUnmapResources`"]
        cuGLUnmapBufferObject: PFN_cuGLUnmapBufferObject_v2000,
        #[deprecated = "use `cuGraphicsUnregisterResource`"]
        cuGLUnregisterBufferObject: PFN_cuGLUnregisterBufferObject_v2000,
    }
}

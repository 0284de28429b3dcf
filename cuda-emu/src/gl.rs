//! Moves the bytes of OpenGL objects, through the context that is current on the calling thread.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

const TEXTURE_2D: u32 = 0x0DE1;
pub(crate) const RENDERBUFFER: u32 = 0x8D41;
const BUFFER_SIZE: u32 = 0x8764;
/// The GL parameters for a texture's width, height and internal format.
const TEXTURE_PROPERTIES: [u32; 3] = [0x1000, 0x1001, 0x1003];
const RENDERBUFFER_PROPERTIES: [u32; 3] = [0x8D42, 0x8D43, 0x8D44];
/// `GL_PACK_ALIGNMENT` and `GL_UNPACK_ALIGNMENT`.
const ALIGNMENTS: [u32; 2] = [0x0D05, 0x0CF5];
/// The internal formats that register, with their channels and bytes a sample: R8, RG8, RGB8, RGBA8,
/// R16, RG16, RGBA16. RGB has a fourth channel underneath, as on a GPU.
const FORMATS: [(i32, usize, usize); 7] = [
    (0x8229, 1, 1),
    (0x822B, 2, 1),
    (0x8051, 4, 1),
    (0x8058, 4, 1),
    (0x822A, 1, 2),
    (0x822C, 2, 2),
    (0x805B, 4, 2),
];

macro_rules! gl {
    ($($argument:ty),*) => { Option<unsafe extern "system" fn($($argument),*)> };
}

cuda_sys::function_table! {
    /// What the emulator needs of OpenGL 4.5.
    #[allow(unreachable_pub, dead_code)]
    pub struct Gl;

    required {
        glGetIntegerv: gl!(u32, *mut i32),
        glPixelStorei: gl!(u32, i32),
        glGetNamedBufferParameteriv: gl!(u32, u32, *mut i32),
        glGetNamedBufferSubData: gl!(u32, isize, isize, *mut u8),
        glNamedBufferSubData: gl!(u32, isize, isize, *const u8),
        glGetNamedRenderbufferParameteriv: gl!(u32, u32, *mut i32),
        glGetTextureLevelParameteriv: gl!(u32, i32, u32, *mut i32),
        glCreateTextures: gl!(u32, i32, *mut u32),
        glDeleteTextures: gl!(i32, *const u32),
        glTextureStorage2D: gl!(u32, i32, i32, i32, i32),
        glGetTextureImage: gl!(u32, i32, u32, u32, i32, *mut u8),
        glTextureSubImage2D: gl!(u32, i32, i32, i32, i32, i32, u32, u32, *const u8),
        glCopyImageSubData: gl!(u32, u32, i32, i32, i32, i32, u32, u32, i32, i32, i32, i32, i32, i32, i32),
    }

    optional {}
}

/// An image's shape. A buffer is one row of bytes.
#[derive(Clone, Copy)]
pub(crate) struct Texels {
    pub(crate) width: usize,
    pub(crate) height: usize,
    pub(crate) channels: usize,
    pub(crate) sample_bytes: usize,
    internal_format: i32,
}

impl Texels {
    pub(crate) fn row_bytes(&self) -> usize {
        self.width * self.channels * self.sample_bytes
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Object {
    pub(crate) name: u32,
    /// An image's GL target, or `None` for a buffer.
    pub(crate) target: Option<u32>,
}

impl Gl {
    pub(crate) fn load() -> Option<&'static Self> {
        static LOADED: OnceLock<Option<Gl>> = OnceLock::new();
        // SAFETY: that is EGL, and what it gives for each name has OpenGL's signature.
        let load = || unsafe {
            let address =
                cuda_sys::open_library("libEGL.so.1".as_ref()).ok()?(c"eglGetProcAddress");
            let find = std::mem::transmute::<
                *const c_void,
                Option<unsafe extern "C" fn(*const c_char) -> *const c_void>,
            >(address)?;
            Self::from_fn(|name: &CStr| find(name.as_ptr())).ok()
        };
        LOADED.get_or_init(load).as_ref()
    }

    /// The object's shape, or `None` if there is no such object or CUDA has no format for it.
    pub(crate) fn describe(&self, Object { name, target }: Object) -> Option<Texels> {
        let mut values = [0; 3];
        // SAFETY: each call writes at most one integer.
        unsafe {
            match target {
                None => (self.glGetNamedBufferParameteriv)(name, BUFFER_SIZE, &mut values[0]),
                Some(RENDERBUFFER) => (0..3).for_each(|i| {
                    (self.glGetNamedRenderbufferParameteriv)(
                        name,
                        RENDERBUFFER_PROPERTIES[i],
                        &mut values[i],
                    )
                }),
                Some(_) => (0..3).for_each(|i| {
                    (self.glGetTextureLevelParameteriv)(
                        name,
                        0,
                        TEXTURE_PROPERTIES[i],
                        &mut values[i],
                    )
                }),
            }
        }
        let [width, height, internal_format] =
            if target.is_some() { values } else { [values[0], 1, FORMATS[0].0] };
        let &(_, channels, sample_bytes) =
            FORMATS.iter().find(|format| format.0 == internal_format && width > 0)?;
        Some(Texels {
            width: width as usize,
            height: height as usize,
            channels,
            sample_bytes,
            internal_format,
        })
    }

    /// Copies the object's bytes to `bytes`, or with `to_gl` the other way.
    ///
    /// # Safety
    ///
    /// `texels` describes the object, and `bytes` has room for it.
    pub(crate) unsafe fn transfer(
        &self,
        Object { name, target }: Object,
        texels: Texels,
        bytes: *mut u8,
        to_gl: bool,
    ) {
        let (width, height, len) =
            (texels.width as i32, texels.height as i32, texels.row_bytes() * texels.height);
        // RED, RG or RGBA, of unsigned bytes or shorts.
        let (format, kind) = (
            [0x1903, 0x8227, 0, 0x1908][texels.channels - 1],
            [0x1401, 0x1403][texels.sample_bytes - 1],
        );
        // SAFETY: by this function's contract, with the rows tightly packed.
        unsafe {
            let Some(target) = target else {
                return match to_gl {
                    true => (self.glNamedBufferSubData)(name, 0, len as isize, bytes),
                    false => (self.glGetNamedBufferSubData)(name, 0, len as isize, bytes),
                };
            };
            // Copying through an intermediate texture works for renderbuffers too.
            let (mut between, mut alignment, setting) = (0, 4, ALIGNMENTS[usize::from(to_gl)]);
            (self.glCreateTextures)(TEXTURE_2D, 1, &mut between);
            (self.glTextureStorage2D)(between, 1, texels.internal_format, width, height);
            (self.glGetIntegerv)(setting, &mut alignment);
            (self.glPixelStorei)(setting, 1);
            if to_gl {
                (self.glTextureSubImage2D)(between, 0, 0, 0, width, height, format, kind, bytes);
                (self.glCopyImageSubData)(
                    between, TEXTURE_2D, 0, 0, 0, 0, name, target, 0, 0, 0, 0, width, height, 1,
                );
            } else {
                (self.glCopyImageSubData)(
                    name, target, 0, 0, 0, 0, between, TEXTURE_2D, 0, 0, 0, 0, width, height, 1,
                );
                (self.glGetTextureImage)(between, 0, format, kind, len as i32, bytes);
            }
            (self.glPixelStorei)(setting, alignment);
            (self.glDeleteTextures)(1, &between);
        }
    }
}

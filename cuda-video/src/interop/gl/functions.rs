//! The little of OpenGL that is called directly: to name the renderer, and to copy through the host.

use std::ffi::{CStr, c_char, c_void};

use crate::interop::image::Texels;
use crate::{Error, Result};

pub(super) const TEXTURE_2D: u32 = 0x0DE1;
pub(super) const RENDERBUFFER: u32 = 0x8D41;
const RENDERER: u32 = 0x1F01;
const VERSION: u32 = 0x1F02;
const TEXTURE_BINDING_2D: u32 = 0x8069;
const UNSIGNED_NORMALIZED: i32 = 0x8C17;
/// A level's width and height, the bits of red, green and blue, and the type of red.
const LEVEL_PROPERTIES: [u32; 6] = [0x1000, 0x1001, 0x805C, 0x805D, 0x805E, 0x8C10];

/// The state that decides how pixels pass in one direction.
struct Transfer {
    buffer: u32,
    buffer_binding: u32,
    /// The alignment, row length, skipped rows, skipped pixels and byte swapping.
    settings: [u32; 5],
}

const PACK: Transfer = Transfer {
    buffer: 0x88EB,
    buffer_binding: 0x88ED,
    settings: [0x0D05, 0x0D02, 0x0D03, 0x0D04, 0x0D00],
};
const UNPACK: Transfer = Transfer {
    buffer: 0x88EC,
    buffer_binding: 0x88EF,
    settings: [0x0CF5, 0x0CF2, 0x0CF3, 0x0CF4, 0x0CF0],
};
const TIGHT: [i32; 5] = [1, 0, 0, 0, 0];

macro_rules! gl {
    ($($argument:ty),* $(=> $result:ty)?) => { Option<unsafe extern "system" fn($($argument),*) $(-> $result)?> };
}

cuda_sys::function_table! {
    /// OpenGL's functions.
    #[allow(unreachable_pub, dead_code)]
    pub struct Functions;

    required {
        glGetString: gl!(u32 => *const c_char),
        glGetIntegerv: gl!(u32, *mut i32),
        glPixelStorei: gl!(u32, i32),
        glBindBuffer: gl!(u32, u32),
        glBindTexture: gl!(u32, u32),
        glGetTexLevelParameteriv: gl!(u32, i32, u32, *mut i32),
        glTexSubImage2D: gl!(u32, i32, i32, i32, i32, i32, u32, u32, *const c_void),
    }

    optional {
        glGetTexImage: gl!(u32, i32, u32, u32, *mut c_void),
    }
}

/// Every method needs the GL context to be current, and leaves its state as it was.
impl Functions {
    pub(super) unsafe fn renderer(&self) -> Option<String> {
        // SAFETY: by the contract of every method.
        unsafe { self.string(RENDERER) }.map(|text| text.to_string_lossy().into_owned())
    }

    pub(super) unsafe fn describe(&self, texture: u32) -> Result<Texels> {
        let mut values = [0; 6];
        // SAFETY: each call writes at most one integer.
        let bound = unsafe {
            self.with_texture(texture, || {
                for (name, value) in LEVEL_PROPERTIES.into_iter().zip(&mut values) {
                    (self.glGetTexLevelParameteriv)(TEXTURE_2D, 0, name, value);
                }
                self.integer(TEXTURE_BINDING_2D).cast_unsigned()
            })
        };
        // A texture of another target does not bind, and every later call would then act on some other texture.
        if texture == 0 || bound != texture {
            return Err(Error::invalid(format!("{texture} does not name a GL_TEXTURE_2D")));
        }
        let [width, height, red, green, blue, kind] = values;
        let channels = if blue > 0 {
            4
        } else if green > 0 {
            2
        } else {
            1
        };
        let sample_bytes =
            if kind == UNSIGNED_NORMALIZED && red % 8 == 0 { red as usize / 8 } else { 0 };
        Ok(Texels { width: width as usize, height: height as usize, channels, sample_bytes })
    }

    /// Uploads `bytes` to the texture's first level. They must hold `texels`, tightly packed.
    pub(super) unsafe fn write(&self, texture: u32, texels: Texels, bytes: &[u8]) {
        let ((format, kind), width, height) =
            (format_of(texels), texels.width as i32, texels.height as i32);
        // SAFETY: with tight packing and no buffer bound, GL reads just those bytes.
        unsafe {
            self.transfer(texture, &UNPACK, || {
                (self.glTexSubImage2D)(
                    TEXTURE_2D,
                    0,
                    0,
                    0,
                    width,
                    height,
                    format,
                    kind,
                    bytes.as_ptr().cast(),
                )
            })
        }
    }

    /// Downloads the texture's first level, which must have the shape `texels`. `bytes` must have room for it.
    pub(super) unsafe fn read(&self, texture: u32, texels: Texels, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: by the contract of every method. Loaders give a stub for what a context lacks.
        let get =
            self.glGetTexImage.filter(|_| unsafe { !self.is_embedded() }).ok_or_else(|| {
                Error::unsupported("OpenGL ES cannot read a texture through the host")
            })?;
        let (format, kind) = format_of(texels);
        // SAFETY: with tight packing and no buffer bound, GL writes just those bytes.
        unsafe {
            self.transfer(texture, &PACK, || {
                get(TEXTURE_2D, 0, format, kind, bytes.as_mut_ptr().cast())
            })
        };
        Ok(())
    }

    unsafe fn transfer(&self, texture: u32, direction: &Transfer, copy: impl FnOnce()) {
        // SAFETY: these only read and set state.
        unsafe {
            // OpenGL ES has no byte swapping.
            let names = &direction.settings[..TIGHT.len() - usize::from(self.is_embedded())];
            let (buffer, mut settings) = (self.integer(direction.buffer_binding), TIGHT);
            names.iter().zip(&mut settings).for_each(|(&name, value)| *value = self.integer(name));
            let set = |buffer: i32, values: [i32; 5]| {
                (self.glBindBuffer)(direction.buffer, buffer.cast_unsigned());
                names
                    .iter()
                    .zip(values)
                    .for_each(|(&name, value)| (self.glPixelStorei)(name, value));
            };
            set(0, TIGHT);
            self.with_texture(texture, copy);
            set(buffer, settings);
        }
    }

    unsafe fn with_texture<T>(&self, texture: u32, body: impl FnOnce() -> T) -> T {
        // SAFETY: these only read and set state.
        unsafe {
            let before = self.integer(TEXTURE_BINDING_2D);
            (self.glBindTexture)(TEXTURE_2D, texture);
            let result = body();
            (self.glBindTexture)(TEXTURE_2D, before.cast_unsigned());
            result
        }
    }

    unsafe fn is_embedded(&self) -> bool {
        // SAFETY: by the contract of every method.
        unsafe { self.string(VERSION) }
            .is_some_and(|text| text.to_bytes().starts_with(b"OpenGL ES"))
    }

    unsafe fn string(&self, name: u32) -> Option<&CStr> {
        // SAFETY: the result is a static string, or null if no context is current.
        unsafe {
            let text = (self.glGetString)(name);
            (!text.is_null()).then(|| CStr::from_ptr(text))
        }
    }

    unsafe fn integer(&self, name: u32) -> i32 {
        let mut value = 0;
        // SAFETY: every name given here has one value.
        unsafe { (self.glGetIntegerv)(name, &mut value) };
        value
    }
}

/// GL's pixel format and type for `texels`: RED, RG or RGBA, of unsigned bytes or shorts.
fn format_of(texels: Texels) -> (u32, u32) {
    ([0x1903, 0x8227, 0, 0x1908][texels.channels - 1], [0x1401, 0x1403][texels.sample_bytes - 1])
}

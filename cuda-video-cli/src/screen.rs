//! Draws frames into a GL framebuffer, centred and in their own shape.

use std::ffi::{CStr, c_void};

use anyhow::{Error, Result, ensure};
use cuda_video::gl::{Gl, RowOrder, Textures};
use cuda_video::{Context, FieldOrder, Format, Frame, Stream, Tags, VideoInfo};
use glow::HasContext;

use crate::files::Size;

pub(crate) struct Screen {
    picture: Option<Picture>,
    /// The framebuffer to draw into, or `None` for the window's.
    target: Option<glow::Framebuffer>,
    source: glow::Framebuffer,
    pub(crate) gl: Gl,
    glow: glow::Context,
    stream: Stream,
}

struct Picture {
    textures: Textures,
    texture: glow::Texture,
}

impl Screen {
    /// # Safety
    ///
    /// `load` gives the functions of the current GL context, which stays current while this lives.
    pub(crate) unsafe fn new(gpu: &Context, load: impl Fn(&CStr) -> *const c_void) -> Result<Self> {
        // SAFETY: by this function's contract.
        unsafe {
            let (gl, glow) =
                (Gl::new(gpu, &load)?, glow::Context::from_loader_function_cstr(&load));
            let source = glow.create_framebuffer().map_err(Error::msg)?;
            Ok(Self { picture: None, target: None, source, gl, glow, stream: Stream::new(gpu)? })
        }
    }

    /// From now on draws into a framebuffer of its own.
    pub(crate) fn draw_offscreen(&mut self, size: Size) -> Result<()> {
        // SAFETY: the context is current.
        self.target = Some(unsafe { self.glow.create_framebuffer() }.map_err(Error::msg)?);
        self.attach_texture(self.target, size).map(drop)
    }

    /// Draws `frame` with the aspect ratio of `shape`, centred on a black background of size `room`.
    pub(crate) fn draw(&mut self, frame: &Frame, shape: Size, room: Size) -> Result<()> {
        let (place, info) = (shape.fitted(room), frame.info());
        // The converter reduces, because GL would alias; GL enlarges.
        let size =
            Size { width: place.width.min(info.width()), height: place.height.min(info.height()) };
        let stream = self.stream.clone();
        let light = VideoInfo::new(Format::Rgba, 1, 1)?.or_sdr(info).tags();
        self.picture(size, Tags { field_order: Some(FieldOrder::Progressive), ..light })?.write(
            &stream,
            frame,
            RowOrder::TopFirst,
        )?;

        let [left, bottom, width, height] = [
            room.width.saturating_sub(place.width) / 2,
            room.height.saturating_sub(place.height) / 2,
            place.width,
            place.height,
        ]
        .map(u32::cast_signed);
        let (columns, rows) = (size.width.cast_signed(), size.height.cast_signed());
        // SAFETY: the context is current, and these only draw.
        unsafe {
            self.glow.bind_framebuffer(glow::READ_FRAMEBUFFER, Some(self.source));
            self.glow.bind_framebuffer(glow::DRAW_FRAMEBUFFER, self.target);
            self.glow.clear_color(0.0, 0.0, 0.0, 1.0);
            self.glow.clear(glow::COLOR_BUFFER_BIT);
            // A framebuffer's first row is its bottom one.
            self.glow.blit_framebuffer(
                0,
                0,
                columns,
                rows,
                left,
                bottom + height,
                left + width,
                bottom,
                glow::COLOR_BUFFER_BIT,
                glow::LINEAR,
            );
        }
        Ok(())
    }

    /// Waits for the drawing.
    pub(crate) fn finish(&self) {
        // SAFETY: the context is current.
        unsafe { self.glow.finish() };
    }

    /// What was drawn, as RGB from the top row down.
    pub(crate) fn pixels(&self, Size { width, height }: Size) -> Vec<u8> {
        let mut bytes = vec![0; 3 * width as usize * height as usize];
        // SAFETY: the context is current, and with no row padding the pixels fill the bytes exactly.
        unsafe {
            self.glow.bind_framebuffer(glow::READ_FRAMEBUFFER, self.target);
            self.glow.pixel_store_i32(glow::PACK_ALIGNMENT, 1);
            let into = glow::PixelPackData::Slice(Some(&mut bytes));
            self.glow.read_pixels(
                0,
                0,
                width.cast_signed(),
                height.cast_signed(),
                glow::RGB,
                glow::UNSIGNED_BYTE,
                into,
            );
        }
        bytes.rchunks(3 * width as usize).flatten().copied().collect()
    }

    fn picture(&mut self, size: Size, tags: Tags) -> Result<&mut Textures> {
        let is_stale = |old: &mut Picture| {
            (old.textures.info().width(), old.textures.info().height()) != (size.width, size.height)
        };
        if let Some(Picture { textures, texture }) = self.picture.take_if(is_stale) {
            drop(textures);
            // SAFETY: the context is current, and the texture has just been unregistered.
            unsafe { self.glow.delete_texture(texture) };
        }
        let picture = match self.picture.take() {
            Some(picture) => picture,
            None => {
                let (info, texture) = (
                    VideoInfo::new(Format::Rgba, size.width, size.height)?.with_tags(tags)?,
                    self.attach_texture(Some(self.source), size)?,
                );
                // SAFETY: the texture is deleted only above.
                let textures = unsafe { Textures::new(&self.gl, info, &[texture.0.get()]) }?;
                Picture { textures, texture }
            }
        };
        Ok(&mut self.picture.insert(picture).textures)
    }

    fn attach_texture(
        &self,
        framebuffer: Option<glow::Framebuffer>,
        Size { width, height }: Size,
    ) -> Result<glow::Texture> {
        let (glow, no_pixels) = (&self.glow, glow::PixelUnpackData::Slice(None));
        // SAFETY: the context is current, and no memory of ours is involved.
        unsafe {
            let most = glow.get_parameter_i32(glow::MAX_TEXTURE_SIZE).cast_unsigned();
            ensure!(
                width.max(height) <= most,
                "{width}x{height} is past OpenGL's limit here of {most} a side"
            );
            let texture = glow.create_texture().map_err(Error::msg)?;
            glow.bind_texture(glow::TEXTURE_2D, Some(texture));
            glow.tex_parameter_i32(glow::TEXTURE_2D, glow::TEXTURE_MAX_LEVEL, 0);
            glow.tex_image_2d(
                glow::TEXTURE_2D,
                0,
                glow::RGBA8 as i32,
                width as i32,
                height as i32,
                0,
                glow::RGBA,
                glow::UNSIGNED_BYTE,
                no_pixels,
            );
            glow.bind_framebuffer(glow::FRAMEBUFFER, framebuffer);
            glow.framebuffer_texture_2d(
                glow::FRAMEBUFFER,
                glow::COLOR_ATTACHMENT0,
                glow::TEXTURE_2D,
                Some(texture),
                0,
            );
            Ok(texture)
        }
    }
}

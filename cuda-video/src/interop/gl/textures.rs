//! Frames to and from textures.

use std::fmt;

use super::functions::TEXTURE_2D;
use super::{Gl, RegisterFlags, Resource};
use crate::interop::image::Texels;
use crate::{Error, Frame, FrameMut, FrameRef, Image, Result, Stream, VideoInfo};

/// Which of a frame's rows is a texture's first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum RowOrder {
    /// The top row, as in memory.
    #[default]
    TopFirst,
    /// The bottom row, as GL draws and reads its framebuffers.
    BottomFirst,
}

/// One `GL_TEXTURE_2D` for each plane of a frame: one `GL_RGBA8` for RGBA, `GL_R8` and `GL_RG8` for
/// NV12, `GL_R16` and `GL_RG16` for P010.
///
/// Where [`Gl::probe`] succeeds, the pixels stay on the GPU and the CPU does not wait. Where it does
/// not, the same pixels go through the host.
///
/// ```no_run
/// # use cuda_video::{*, gl::*};
/// # fn show(gl: &Gl, stream: &Stream, camera: &Frame, name: u32) -> Result<()> {
/// let info = VideoInfo::new(Format::Rgba, 1280, 720)?;
/// // SAFETY: `name` is a texture of this GL context, and keeps its `GL_RGBA8` storage of that size.
/// let mut textures = unsafe { Textures::new(gl, info, &[name]) }?;
/// textures.write(stream, camera, RowOrder::TopFirst)?;
/// # Ok(())
/// # }
/// ```
pub struct Textures {
    gl: Gl,
    names: Vec<u32>,
    /// Each texture's registration. Empty if the pixels go through the host.
    resources: Vec<Resource>,
    declared: VideoInfo,
    /// `declared`, with the tags of the last frame written.
    info: VideoInfo,
    /// An intermediate frame, for pixels that are converted, flipped, read back or passed through the host.
    scratch: Option<Frame>,
}

impl Textures {
    /// Takes textures that already have storage, of the sizes and formats of `info`'s planes.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) unless `names` has one distinct `GL_TEXTURE_2D` for each
    /// plane, of that plane's size, channels and sample size. [`Unsupported`](crate::ErrorKind::Unsupported) for
    /// floats, bit fields or a plane of three channels.
    ///
    /// # Safety
    ///
    /// `names` are textures of the GL context. They are not deleted, given new storage or registered
    /// again while this lives.
    pub unsafe fn new(gl: &Gl, info: VideoInfo, names: &[u32]) -> Result<Self> {
        let planes = info.format().planes().len();
        if names.len() != planes {
            return Err(Error::invalid(format!(
                "{info} takes {planes} textures, not {}",
                names.len()
            )));
        }
        if let Some(twice) = (1..planes).find(|&plane| names[..plane].contains(&names[plane])) {
            return Err(Error::invalid(format!(
                "texture {} is named for two planes",
                names[twice]
            )));
        }
        let mut resources = Vec::new();
        for (plane, &name) in names.iter().enumerate() {
            // SAFETY: by this function's contract, and that of `gl`.
            unsafe {
                gl.0.functions.describe(name)?.require_plane(info, plane)?;
                if gl.probe().is_ok() {
                    resources.push(gl.register_texture(
                        name,
                        TEXTURE_2D,
                        RegisterFlags::empty(),
                    )?);
                }
            }
        }
        Ok(Self {
            gl: gl.clone(),
            names: names.to_vec(),
            resources,
            declared: info,
            info,
            scratch: None,
        })
    }

    /// The format and size that the textures hold, with the tags that a shader needs: those of the last frame written.
    pub fn info(&self) -> VideoInfo {
        self.info
    }

    /// Puts `frame` in the textures, converted and scaled if it differs from them. GL calls made
    /// afterwards see it.
    ///
    /// # Errors
    ///
    /// As [`Converter::convert`](crate::Converter::convert).
    pub fn write<'a>(
        &mut self,
        stream: &Stream,
        frame: impl Into<FrameRef<'a>>,
        order: RowOrder,
    ) -> Result<()> {
        let (mut frame, flip) = (frame.into(), order == RowOrder::BottomFirst);
        let info = self.declared.converted_from(frame.info())?;
        if flip || info != frame.info().guessed() || self.resources.is_empty() {
            let scratch = scratch(&mut self.scratch, &self.gl, info)?;
            self.gl.0.converter.convert_rows(
                stream,
                frame,
                scratch.view_mut(),
                &Default::default(),
                [false, flip],
            )?;
            if self.resources.is_empty() {
                scratch.prefetch(stream)?;
                let pixels = scratch.map_read()?;
                for (plane, &name) in self.names.iter().enumerate() {
                    // SAFETY: by the contracts of `new` and of the `Gl`; the plane has that shape.
                    unsafe {
                        self.gl.0.functions.write(
                            name,
                            Texels::of_plane(info, plane)?,
                            pixels.plane(plane).unwrap_or_default(),
                        )
                    };
                }
            }
            frame = scratch.view();
        }
        for_each_image(&self.gl, stream, &mut self.resources, |mut image, plane| {
            image.write(stream, frame, plane)
        })?;
        self.info = info;
        Ok(())
    }

    /// Puts what GL calls made so far have left in the textures into `frame`, converted and scaled if
    /// it differs from them.
    ///
    /// # Errors
    ///
    /// As [`Converter::convert`](crate::Converter::convert). Also [`Unsupported`](crate::ErrorKind::Unsupported) on
    /// OpenGL ES, if the pixels go through the host.
    pub fn read<'a>(
        &mut self,
        stream: &Stream,
        frame: impl Into<FrameMut<'a>>,
        order: RowOrder,
    ) -> Result<()> {
        let (frame, info) = (frame.into(), self.info);
        let scratch = scratch(&mut self.scratch, &self.gl, info)?;
        if self.resources.is_empty() {
            let mut pixels = scratch.map_overwrite()?;
            for (plane, &name) in self.names.iter().enumerate() {
                // SAFETY: by the contracts of `new` and of the `Gl`; the texture has the plane's shape.
                unsafe {
                    self.gl.0.functions.read(
                        name,
                        Texels::of_plane(info, plane)?,
                        pixels.plane_mut(plane).unwrap_or_default(),
                    )
                }?;
            }
        }
        for_each_image(&self.gl, stream, &mut self.resources, |image, plane| {
            image.read(stream, &mut *scratch, plane)
        })?;
        scratch.set_timestamp(None);
        self.gl
            .0
            .converter
            .convert_rows(
                stream,
                scratch.view(),
                frame,
                &Default::default(),
                [order == RowOrder::BottomFirst, false],
            )
            .map(drop)
    }
}

fn scratch<'a>(slot: &'a mut Option<Frame>, gl: &Gl, info: VideoInfo) -> Result<&'a mut Frame> {
    let frame = match slot {
        Some(frame) => frame,
        none => none.insert(Frame::new(gl.context(), info)?),
    };
    frame.set_tags(info.tags()).map(|()| frame)
}

fn for_each_image(
    gl: &Gl,
    stream: &Stream,
    resources: &mut [Resource],
    mut work: impl FnMut(Image<'_>, usize) -> Result<()>,
) -> Result<()> {
    gl.map_all(stream, &mut resources.iter_mut().collect::<Vec<_>>(), |mut mapped| {
        mapped.iter_mut().enumerate().try_for_each(|(plane, mapped)| work(mapped.image()?, plane))
    })
}

impl fmt::Debug for Textures {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Textures")
            .field("names", &self.names)
            .field("info", &self.info)
            .finish_non_exhaustive()
    }
}

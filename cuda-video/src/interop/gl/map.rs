//! Mapping. A map lasts for a closure, so nothing that a caller drops or forgets can skip the unmap
//! or outlive it.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::{Gl, Resource};
use crate::driver::{Fence, Queue, Waiter};
use crate::frame::{Access, Description, Storage, Tracked};
use crate::interop::image::Array;
use crate::{Error, FrameMut, FrameRef, Image, Result, Stream};

enum Loan {
    Buffer(Box<Storage>),
    Image(Array),
}

/// A resource while it is mapped. Any stream can use it.
pub struct Mapped<'a> {
    loan: &'a Loan,
    description: Option<&'a mut Description>,
    writable: bool,
}

impl Mapped<'_> {
    /// A buffer's frame, for reading. If its contents are discarded, it holds only what this map has written.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the resource is an image.
    pub fn view(&self) -> Result<FrameRef<'_>> {
        match (self.loan, &self.description) {
            (Loan::Buffer(storage), Some(description)) => Ok(FrameRef { storage, description }),
            _ => Err(Error::invalid("the resource is an image, not a buffer")),
        }
    }

    /// A buffer's frame, for writing.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the resource is an image, or is registered or mapped
    /// read-only.
    pub fn view_mut(&mut self) -> Result<FrameMut<'_>> {
        match (self.loan, &mut self.description) {
            (Loan::Buffer(storage), Some(description)) if self.writable => {
                Ok(FrameMut { storage, description })
            }
            (Loan::Buffer(_), _) => Err(Error::invalid("the buffer is read-only")),
            _ => Err(Error::invalid("the resource is an image, not a buffer")),
        }
    }

    /// A texture's or a renderbuffer's image.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the resource is a buffer.
    pub fn image(&mut self) -> Result<Image<'_>> {
        match self.loan {
            Loan::Image(array) => Ok(Image { array, writable: self.writable }),
            Loan::Buffer(_) => Err(Error::invalid("the resource is a buffer, not an image")),
        }
    }
}

impl Gl {
    /// Lends `resources` to CUDA while `body` runs, with one map call and one unmap call on `stream`.
    ///
    /// CUDA's work on them comes after the GL calls made before, and before those made after, on
    /// whichever streams it was queued. The CPU does not wait, unless a CUDA texture was made of a
    /// buffer's frame and has to be destroyed.
    ///
    /// ```no_run
    /// # use cuda_video::{*, gl::*};
    /// # fn show(gl: &Gl, stream: &Stream, converter: &Converter, camera: &Frame, buffer: &mut Resource) -> Result<()> {
    /// gl.map(stream, [buffer], |[mut buffer]| converter.convert(stream, camera, buffer.view_mut()?))
    /// # }
    /// ```
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if a buffer is smaller than its layout,
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if an image has layers or depth, or the error that `body`
    /// returns.
    #[doc(alias = "cuGraphicsMapResources", alias = "gst_cuda_graphics_resource_map")]
    pub fn map<T, const N: usize>(
        &self,
        stream: &Stream,
        mut resources: [&mut Resource; N],
        body: impl FnOnce([Mapped<'_>; N]) -> Result<T>,
    ) -> Result<T> {
        self.map_all(stream, &mut resources, |mapped| {
            body(mapped.try_into().expect("one for each resource"))
        })
    }

    /// As [`map`](Self::map), for a number of resources that is not known beforehand.
    ///
    /// # Errors
    ///
    /// As [`map`](Self::map).
    pub fn map_all<T>(
        &self,
        stream: &Stream,
        resources: &mut [&mut Resource],
        body: impl FnOnce(Vec<Mapped<'_>>) -> Result<T>,
    ) -> Result<T> {
        if resources.is_empty() {
            return body(Vec::new());
        }
        resources.iter().try_for_each(|resource| {
            stream.context().require_same(resource.gl.context(), "resource")
        })?;
        let (queue, mut raw) =
            (stream.queue()?, resources.iter().map(|resource| resource.raw).collect::<Vec<_>>());
        resources.iter().try_for_each(|resource| resource.fences.before(&queue, Access::Write))?;
        // SAFETY: the resources are registered, distinct and unmapped, as they are borrowed exclusively.
        unsafe {
            call!(
                queue.current(),
                cuGraphicsMapResources(raw.len() as u32, raw.as_mut_ptr(), queue.raw())
            )
        }?;

        let mut loans = Vec::new();
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let mapped = queue.fence(Waiter::Gpu)?;
            for resource in resources.iter() {
                // SAFETY: the resource is mapped, and the loan is handed back before the unmap.
                loans.push(unsafe { borrow(resource, &queue, &mapped) }?);
            }
            let lend = resources.iter_mut().zip(&loans).map(|(resource, loan)| Mapped {
                loan,
                writable: resource.is_writable(),
                description: resource.frame.as_mut().map(|frame| &mut frame.0),
            });
            body(lend.collect())
        }));

        for loan in loans {
            match loan {
                Loan::Buffer(storage) => storage.hand_back(&queue),
                Loan::Image(mut array) => array.fences.get_mut().leave_to(&queue),
            }
        }
        // SAFETY: the resources are mapped, and the stream or the CPU has just waited for every use.
        let unmapped = unsafe {
            call!(
                queue.current(),
                cuGraphicsUnmapResources(raw.len() as u32, raw.as_mut_ptr(), queue.raw())
            )
        };
        let fenced = queue
            .fence(Waiter::Gpu)
            .map(|fence| resources.iter().for_each(|it| it.fences.after(&fence, Access::Write)));
        let value = outcome.unwrap_or_else(|panic| resume_unwind(panic))?;
        unmapped.and(fenced).map(|()| value)
    }
}

/// Looks up a mapped resource's address or array, which may differ from one map to the next.
///
/// # Safety
///
/// The resource is mapped from `since` until the work in the loan's fences is done.
unsafe fn borrow(resource: &Resource, queue: &Queue<'_>, since: &Fence) -> Result<Loan> {
    let (current, gpu) = (queue.current(), queue.context());
    // SAFETY: by this function's contract, and a buffer's size is checked.
    unsafe {
        let Some((description, layout)) = &resource.frame else {
            let array = Array::new(
                gpu,
                get!(current, cuGraphicsSubResourceGetMappedArray(_, resource.raw, 0, 0))?,
            )?;
            array.fences.after(since, Access::Write);
            return Ok(Loan::Image(array));
        };
        let mut size = 0;
        let address =
            get!(current, cuGraphicsResourceGetMappedPointer_v2(_, &mut size, resource.raw))?;
        if size < layout.size() {
            return Err(Error::invalid(format!(
                "the buffer has {size} bytes, and {} needs {}",
                description.declared,
                layout.size()
            )));
        }
        Ok(Loan::Buffer(Box::new(Storage::on_loan(gpu, address, *layout, since))))
    }
}

impl fmt::Debug for Mapped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mapped").field("writable", &self.writable).finish_non_exhaustive()
    }
}

//! Lending our memory to a consumer.

use std::sync::Arc;

use dlpark::DlpackFlags;
use dlpark::metadata::Dynamic;

use super::Dlpack;
use super::shape::Shape;
use crate::frame::{Access, Storage, lend};
use crate::{DevicePlane, Error, Frame, ReadOnlyFrame, Result, Stream, Tensor};

/// Lends a tensor to a consumer that works on `consumer`, which is made to wait for it.
///
/// The export keeps the memory alive. Whatever the consumer has queued on that stream when it calls the
/// deleter comes before any later write or release; it must finish its work on other streams itself.
///
/// If the deleter runs while that stream is being captured into a graph, the memory and the stream are
/// [kept until the capture ends](Stream::end_loan).
///
/// # Errors
///
/// Only [the driver's](crate#errors).
pub fn export_tensor(tensor: Tensor, consumer: &Stream) -> Result<Dlpack> {
    tensor_of(Arc::new(tensor), Access::Write, consumer)
}

/// As [`export_tensor`], flagged read-only, so that you can go on reading it. [`Arc::get_mut`] succeeds again
/// once the export is deleted.
///
/// # Errors
///
/// Only [the driver's](crate#errors).
pub fn export_tensor_read_only(tensor: Arc<Tensor>, consumer: &Stream) -> Result<Dlpack> {
    tensor_of(tensor, Access::Read, consumer)
}

/// As [`export_tensor`], for each plane of a frame. The frame returns to its pool when all the exports are deleted.
///
/// # Errors
///
/// Only [the driver's](crate#errors).
pub fn export_planes(frame: Frame, consumer: &Stream) -> Result<Vec<Dlpack>> {
    planes_of(frame.into(), Access::Write, consumer)
}

/// As [`export_planes`], flagged read-only, for a frame that is shared or that another library lent.
///
/// # Errors
///
/// Only [the driver's](crate#errors).
pub fn export_planes_read_only(
    frame: impl Into<ReadOnlyFrame>,
    consumer: &Stream,
) -> Result<Vec<Dlpack>> {
    planes_of(frame.into(), Access::Read, consumer)
}

fn tensor_of(tensor: Arc<Tensor>, access: Access, consumer: &Stream) -> Result<Dlpack> {
    let (address, shape) =
        (tensor.storage.address(), Shape::of_tensor(tensor.context(), &tensor.info())?);
    Loan::begin(tensor, |tensor| &tensor.storage, access, consumer)?.export(address, shape)
}

fn planes_of(frame: ReadOnlyFrame, access: Access, consumer: &Stream) -> Result<Vec<Dlpack>> {
    let loan = Loan::begin(frame.clone(), |frame| frame.view().storage, access, consumer)?;
    let info = frame.info();
    let export = |(index, plane): (usize, DevicePlane)| {
        let mut shape = Shape::of_plane(consumer.context(), &info, index);
        shape.strides[0] = (plane.pitch / info.format().sample_bytes()) as i64;
        loan.export(plane.address, shape)
    };
    frame.view().storage.planes().enumerate().map(export).collect()
}

/// One use of some storage, which lasts until this is dropped. For a write, it has the only reference.
struct Loan<T: Send + 'static> {
    /// What keeps the storage alive. `None` only during `drop`.
    owner: Option<T>,
    storage: fn(&T) -> &Storage,
    access: Access,
    consumer: Stream,
}

impl<T: Send + Sync + 'static> Loan<T> {
    fn begin(
        owner: T,
        storage: fn(&T) -> &Storage,
        access: Access,
        consumer: &Stream,
    ) -> Result<Arc<Self>> {
        lend(storage(&owner), access, consumer, |_| ())?;
        Ok(Arc::new(Self { owner: Some(owner), storage, access, consumer: consumer.clone() }))
    }

    fn export(self: &Arc<Self>, address: u64, shape: Shape) -> Result<Dlpack> {
        let refuse =
            |why: &dyn std::fmt::Display| Error::invalid(format!("DLPack refuses it: {why}"));
        let exported = Dynamic::new(shape.lengths, shape.strides).initialize(Arc::clone(self));
        let mut exported = exported.map_err(|why| refuse(&why))?;
        exported.set_data(address as _).set_device(shape.device).set_dtype(shape.data_type);
        if self.access == Access::Read {
            exported.set_flags(DlpackFlags::READ_ONLY).map_err(|why| refuse(&why))?;
        }
        // SAFETY: the shape is that of the memory, which the loan keeps alive and nobody else writes.
        Ok(unsafe { exported.finish() })
    }
}

impl<T: Send + 'static> Drop for Loan<T> {
    fn drop(&mut self) {
        let Some(owner) = self.owner.take() else { return };
        self.consumer.end_loan(
            (owner, self.storage, self.access),
            |(owner, storage, access), consumer| {
                lend(storage(owner), *access, consumer, |_| ()).or_else(|_| consumer.synchronize())
            },
        );
    }
}

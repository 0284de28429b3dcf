//! How an element comes to share its neighbours' CUDA context.

use std::sync::{Mutex, MutexGuard, PoisonError};

use cuda_video::{ContextRegistry, Result};
use gst::prelude::*;

use crate::{CONTEXT_TYPE, CudaContext};

/// An element's part in the `gst.cuda.context` exchange. The first context that suits it stays.
///
/// Each `device` is a GPU's number, or `None` for any: what a `cuda-device-id` of −1 means.
#[derive(Debug, Default)]
pub struct ElementContext(Mutex<Option<CudaContext>>);

impl ElementContext {
    /// The element's context, if it has one.
    pub fn get(&self) -> Option<CudaContext> {
        self.lock().clone()
    }

    /// Replaces the context and returns the old one. Pass `None` when the element stops.
    pub fn replace(&self, context: Option<CudaContext>) -> Option<CudaContext> {
        std::mem::replace(&mut self.lock(), context)
    }

    /// Finds a context, for when `element` starts: downstream, upstream, or from the application. Failing
    /// those, it takes the [registry](ContextRegistry::global)'s and announces it.
    ///
    /// The element's `set_context` must call [`set`](Self::set), and may be called from within this.
    ///
    /// # Errors
    ///
    /// Only if no context is offered: as [`ContextRegistry::global`], [`ContextRegistry::get`] and
    /// [`CudaContext::new`].
    #[doc(alias = "gst_cuda_ensure_element_context")]
    pub fn ensure(
        &self,
        element: &impl IsA<gst::Element>,
        device: Option<u32>,
    ) -> Result<CudaContext> {
        for pad in element.src_pads().into_iter().chain(element.sink_pads()) {
            let mut query = gst::query::Context::new(CONTEXT_TYPE);
            if self.get().is_none()
                && pad.peer_query(&mut query)
                && let Some(found) = query.context_owned()
            {
                element.set_context(&found);
            }
        }
        // An element that is in no pipeline has nobody to post to.
        let post = |message| drop(element.post_message(message));
        if self.get().is_none() {
            post(gst::message::NeedContext::builder(CONTEXT_TYPE).src(element.as_ref()).build());
        }
        if let Some(context) = self.get() {
            return Ok(context);
        }
        let ours = CudaContext::new(&ContextRegistry::global()?.get(device)?)?;
        let context = self.lock().get_or_insert(ours).clone();
        element.set_context(&context.to_gst_context());
        post(
            gst::message::HaveContext::builder(context.to_gst_context())
                .src(element.as_ref())
                .build(),
        );
        Ok(context)
    }

    /// Takes `offered` if there is no context yet, and it is a CUDA context on `device`. Says whether it did.
    #[doc(alias = "gst_cuda_handle_set_context")]
    pub fn set(&self, offered: &gst::ContextRef, device: Option<u32>) -> bool {
        if offered.context_type() != CONTEXT_TYPE || self.get().is_some() {
            return false;
        }
        let suits = |it: &CudaContext| device.is_none_or(|device| it.device().ordinal() == device);
        let offered = CudaContext::from_gst_context(offered).ok().filter(suits);
        offered.is_some_and(|offered| *self.lock().get_or_insert(offered.clone()) == offered)
    }

    /// Answers a neighbour's query for the context, if `query` is one and there is a context. Says whether it did.
    #[doc(alias = "gst_cuda_handle_context_query")]
    pub fn answer(&self, query: &mut gst::QueryRef) -> bool {
        match (query.view_mut(), self.get()) {
            (gst::QueryViewMut::Context(query), Some(context))
                if query.context_type() == CONTEXT_TYPE =>
            {
                query.set_context(&context.to_gst_context());
                true
            }
            _ => false,
        }
    }

    fn lock(&self) -> MutexGuard<'_, Option<CudaContext>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

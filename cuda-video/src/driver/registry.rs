//! Lets components that know nothing of each other settle on one context.

use std::sync::OnceLock;

use super::{Context, Driver};
use crate::sync::Mutex;
use crate::{Error, Result};

/// One context for each device, shared by whoever asks. The first answer stays for as long as the
/// registry lives, so frames can pass between all who asked.
///
/// ```
/// # use cuda_video::{Context, ContextRegistry};
/// # let registry = ContextRegistry::new(Context::emulated()?.driver());
/// # /*
/// let registry = ContextRegistry::global()?;
/// # */
/// let (decoder, renderer) = (registry.get(None)?, registry.get(Some(0))?);
/// assert_eq!(decoder, renderer);
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Debug)]
pub struct ContextRegistry {
    driver: Driver,
    /// At most one context for each device. The first answers a request for any device.
    contexts: Mutex<Vec<Context>>,
}

impl ContextRegistry {
    /// The process's registry for NVIDIA's driver.
    ///
    /// # Errors
    ///
    /// As [`Driver::load`].
    pub fn global() -> Result<&'static Self> {
        static GLOBAL: OnceLock<ContextRegistry> = OnceLock::new();
        let driver = Driver::load()?;
        Ok(GLOBAL.get_or_init(|| Self::new(&driver)))
    }

    /// Creates an empty registry, for example for one pipeline or one test.
    pub fn new(driver: &Driver) -> Self {
        Self { driver: driver.clone(), contexts: Mutex::default() }
    }

    /// The context for device `ordinal`, or with `None` for any device. If there is none yet, this registers the
    /// primary context of that device, or of device 0.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if there is no such device.
    #[doc(alias = "gst_cuda_ensure_element_context")]
    pub fn get(&self, ordinal: Option<u32>) -> Result<Context> {
        let mut contexts = self.contexts.lock();
        if let Some(context) = find(&contexts, ordinal) {
            return Ok(context);
        }
        let context = self.driver.device(ordinal.unwrap_or(0))?.primary_context()?;
        contexts.push(context.clone());
        Ok(context)
    }

    /// As [`get`](Self::get), but returns `None` if no context is registered yet.
    #[doc(alias = "gst_cuda_handle_context_query")]
    pub fn find(&self, ordinal: Option<u32>) -> Option<Context> {
        find(&self.contexts.lock(), ordinal)
    }

    /// Makes `context` the answer for its device.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the device already has another context.
    /// [`WrongContext`](crate::ErrorKind::WrongContext) if `context` belongs to another driver.
    #[doc(alias = "gst_cuda_handle_set_context")]
    pub fn supply(&self, context: &Context) -> Result<()> {
        self.driver.require_same(context.driver(), "context")?;
        let mut contexts = self.contexts.lock();
        match find(&contexts, Some(context.device().ordinal())) {
            None => contexts.push(context.clone()),
            Some(first) if first == *context => {}
            Some(first) => {
                return Err(Error::invalid(format!(
                    "{first:?} is already shared; supply a context before any is asked for"
                )));
            }
        }
        Ok(())
    }
}

fn find(contexts: &[Context], ordinal: Option<u32>) -> Option<Context> {
    contexts
        .iter()
        .find(|context| ordinal.is_none_or(|ordinal| context.device().ordinal() == ordinal))
        .cloned()
}

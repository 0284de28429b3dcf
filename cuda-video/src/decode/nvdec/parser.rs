//! NVDEC's parser, which calls back with headers, pictures to decode and pictures to show.

use std::ffi::{c_int, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::{ptr, thread};

use cuvid_sys::{
    CUVIDEOFORMAT, CUVIDPARSERDISPINFO, CUVIDPARSERPARAMS, CUVIDPICPARAMS, CUVIDSOURCEDATAPACKET,
    CUvideopacketflags,
};

use super::library::Nvdec;
use super::session::Session;
use crate::demux::Codec;
use crate::driver::Handle;
use crate::sync::Mutex;
use crate::{Error, Result};

const FAILED: c_int = 0;
const SUCCEEDED: u32 = 1;

pub(super) struct Parser {
    nvdec: Nvdec,
    handle: Handle<c_void>,
    listener: Arc<Listener>,
    has_failed: bool,
}

struct Listener {
    session: Arc<Mutex<Session>>,
    /// The first error or panic of a callback, kept until the driver has returned.
    failure: Mutex<Option<thread::Result<Error>>>,
}

impl Parser {
    pub(super) fn new(nvdec: &Nvdec, codec: Codec, session: &Arc<Mutex<Session>>) -> Result<Self> {
        let listener =
            Arc::new(Listener { session: Arc::clone(session), failure: Mutex::new(None) });
        let mut request = CUVIDPARSERPARAMS {
            CodecType: nvdec.raw_codec(codec)?,
            // Every picture is decoded, however damaged, so that its status can be asked for.
            ulErrorThreshold: 100,
            // A placeholder, until `on_sequence` returns the real count.
            ulMaxNumDecodeSurfaces: 1,
            pUserData: Arc::as_ptr(&listener).cast_mut().cast(),
            pfnSequenceCallback: Some(on_sequence),
            pfnDecodePicture: Some(on_decode),
            pfnDisplayPicture: Some(on_display),
            ..Default::default()
        };
        let mut handle = ptr::null_mut();
        // SAFETY: the listener outlives the parser.
        unsafe {
            cuvid!(
                nvdec.context.enter()?,
                nvdec.api,
                cuvidCreateVideoParser(&mut handle, &mut request)
            )
        }?;
        Ok(Self { nvdec: nvdec.clone(), handle: Handle(handle), listener, has_failed: false })
    }

    /// Parses a whole picture's data. The session must not be locked.
    pub(super) fn parse(&mut self, data: &[u8]) -> Result<()> {
        self.feed(data, CUvideopacketflags::CUVID_PKT_ENDOFPICTURE)
    }

    /// Whether any call has failed, after which the parser's state is not to be trusted with another stream.
    pub(super) fn has_failed(&self) -> bool {
        self.has_failed
    }

    /// Announces the pictures that were held back for reordering. Another stream may follow.
    pub(super) fn finish(&mut self) -> Result<()> {
        self.feed(&[], CUvideopacketflags::CUVID_PKT_ENDOFSTREAM)
    }

    fn feed(&mut self, data: &[u8], flags: CUvideopacketflags) -> Result<()> {
        let mut packet = CUVIDSOURCEDATAPACKET {
            flags: flags.0 as _,
            payload: if data.is_empty() { ptr::null() } else { data.as_ptr() },
            payload_size: data.len() as _,
            timestamp: 0,
        };
        let Nvdec { api, context } = &self.nvdec;
        // SAFETY: the parser is alive, and reads the data only during the call.
        let status = unsafe {
            cuvid!(context.enter()?, api, cuvidParseVideoData(self.handle.0, &mut packet))
        };
        let failure = self.listener.failure.lock().take();
        self.has_failed |= failure.is_some() || status.is_err();
        match failure {
            None => status,
            Some(Ok(error)) => Err(error),
            Some(Err(panic)) => panic::resume_unwind(panic),
        }
    }
}

impl Drop for Parser {
    fn drop(&mut self) {
        let Nvdec { api, context } = &self.nvdec;
        // SAFETY: the handle is not used again.
        context.release(|current| unsafe {
            cuvid!(current, api, cuvidDestroyVideoParser(self.handle.0))
        });
    }
}

/// Runs a callback's `work`, and lets no panic into the driver.
///
/// # Safety
///
/// `listener` points to the [`Listener`] of a live parser.
unsafe fn answer(listener: *mut c_void, work: impl FnOnce(&mut Session) -> Result<u32>) -> c_int {
    // SAFETY: by this function's contract.
    let listener = unsafe { &*listener.cast::<Listener>() };
    let failure = match panic::catch_unwind(AssertUnwindSafe(|| work(&mut listener.session.lock())))
    {
        Ok(Ok(answer)) => return answer.cast_signed(),
        Ok(Err(error)) => Ok(error),
        Err(panic) => Err(panic),
    };
    listener.failure.lock().get_or_insert(failure);
    FAILED
}

unsafe extern "C" fn on_sequence(listener: *mut c_void, header: *mut CUVIDEOFORMAT) -> c_int {
    // SAFETY: the parser passes its listener, and a header that is valid during the call.
    unsafe { answer(listener, |session| session.begin_sequence(&*header)) }
}

unsafe extern "C" fn on_decode(listener: *mut c_void, picture: *mut CUVIDPICPARAMS) -> c_int {
    // SAFETY: the parser passes its listener, and lends the picture for the call.
    unsafe { answer(listener, |session| session.decode(&mut *picture).map(|()| SUCCEEDED)) }
}

unsafe extern "C" fn on_display(listener: *mut c_void, picture: *mut CUVIDPARSERDISPINFO) -> c_int {
    // SAFETY: the parser passes its listener, and a picture that is valid during the call. It would
    // pass null only if it were asked to announce the stream's end.
    unsafe { answer(listener, |session| session.display(&*picture).map(|()| SUCCEEDED)) }
}

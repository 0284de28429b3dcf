//! libavformat, reading an [`Input`] and unable to open anything that a file names.

use std::any::Any;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::{self, Read, Seek, SeekFrom};
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::Arc;

use ffmpeg_sys_next as av;

use super::network::{self, Limit};
use crate::demux::input::InputCursor;
use crate::demux::{Input, Parsed};
use crate::libav::{self, Owned};
use crate::sync::Mutex;

/// libavformat's demuxers of video that is all in one file. Playlists and scripts are left out.
const DEMUXERS: &CStr = c"apng,asf,av1,avi,bink,cavsvideo,dhav,dirac,dnxhd,dv,flic,flv,gif,gxf,h261,h263,h264,\
    hevc,ivf,jpeg_pipe,live_flv,lxf,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mpjpeg,mxf,nsv,nut,nuv,obu,ogg,\
    rm,smk,swf,vc1,vc1test,vvc,wtv,yuv4mpegpipe";
const BUFFER_BYTES: c_int = 1 << 16;
const FAILED: c_int = av::AVERROR(av::EIO);

/// An open libavformat context. The fields are dropped in this order, as `format` uses `origin`.
pub(super) struct File {
    pub(super) format: Owned<av::AVFormatContext>,
    origin: Origin,
}

enum Origin {
    Bytes { _io: Owned<av::AVIOContext>, source: Arc<Mutex<Source>> },
    Network(Arc<Limit>),
}

struct Source {
    cursor: InputCursor,
    scratch: Vec<u8>,
    /// The first error or panic of the user's reader, kept until libavformat has returned.
    failure: Option<Result<io::Error, Box<dyn Any + Send>>>,
}

impl File {
    pub(super) fn open(input: &Input) -> Parsed<Self> {
        if let Some(address) = &input.address {
            let (format, limit) = network::open(address)?;
            return Ok(Self { format, origin: Origin::Network(limit) });
        }
        let scratch = vec![0; BUFFER_BYTES as usize];
        let source =
            Arc::new(Mutex::new(Source { cursor: input.cursor(), scratch, failure: None }));
        let opaque = Arc::as_ptr(&source).cast_mut().cast();
        // SAFETY: the source outlives the I/O context, which outlives the format context. A failed
        // `avformat_open_input` frees the format context. The whitelists are copied.
        unsafe {
            let buffer = av::av_malloc(BUFFER_BYTES as usize).cast::<u8>();
            let io = av::avio_alloc_context(
                buffer,
                BUFFER_BYTES,
                0,
                opaque,
                Some(read),
                None,
                Some(seek),
            );
            let mut io = Owned::new(io, free_io).inspect_err(|_| av::av_free(buffer.cast()))?;
            // A demuxer then seeks only where it must, which works as far as a stream's bytes are kept.
            io.seekable = if input.is_seekable() { av::AVIO_SEEKABLE_NORMAL } else { 0 };
            let mut format = av::avformat_alloc_context();
            let mut status = av::AVERROR(av::ENOMEM);
            if !format.is_null() && !buffer.is_null() {
                (*format).pb = io.as_mut_ptr();
                (*format).io_open = Some(refuse_to_open);
                status = av::av_opt_set(
                    format.cast(),
                    c"format_whitelist".as_ptr(),
                    DEMUXERS.as_ptr(),
                    0,
                )
                .min(av::av_opt_set(
                    format.cast(),
                    c"protocol_whitelist".as_ptr(),
                    c"none".as_ptr(),
                    0,
                ));
            }
            if status >= 0 {
                // With no name, only the contents can say what it is.
                status = av::avformat_open_input(
                    &mut format,
                    c"".as_ptr(),
                    ptr::null(),
                    ptr::null_mut(),
                );
            }
            let format = Owned::new(format, av::avformat_close_input);
            source.lock().take_failure()?;
            libav::check(status, "it is not a video file that can be read")?;
            Ok(Self { format: format?, origin: Origin::Bytes { _io: io, source } })
        }
    }

    /// Runs one of libavformat's functions, and gives its status unless reading the input failed.
    pub(super) fn call(
        &mut self,
        function: impl FnOnce(*mut av::AVFormatContext) -> c_int,
    ) -> io::Result<c_int> {
        let status = function(self.format.as_mut_ptr());
        match &self.origin {
            Origin::Bytes { source, .. } => source.lock().take_failure().map(|()| status),
            Origin::Network(limit) => limit.explain(status),
        }
    }

    /// Restarts a URL's time limit, which the following calls share.
    pub(super) fn restart_limit(&self) {
        if let Origin::Network(limit) = &self.origin {
            limit.restart();
        }
    }

    /// libavformat's name for its demuxer.
    pub(super) fn kind(&self) -> &'static str {
        // SAFETY: an open file has a demuxer, which is a constant.
        unsafe { libav::static_name((*self.format.iformat).name) }
    }

    pub(super) fn streams(&mut self) -> impl Iterator<Item = &mut av::AVStream> {
        let streams = self.format.streams;
        // SAFETY: the context owns that many distinct streams.
        (0..self.format.nb_streams as usize).map(move |index| unsafe { &mut **streams.add(index) })
    }
}

impl Drop for File {
    fn drop(&mut self) {
        if let Origin::Network(limit) = &self.origin {
            limit.close();
        }
    }
}

impl Source {
    fn take_failure(&mut self) -> io::Result<()> {
        match self.failure.take() {
            None => Ok(()),
            Some(Ok(error)) => Err(error),
            Some(Err(panic)) => panic::resume_unwind(panic),
        }
    }
}

/// Runs a callback's `work`, and lets no panic into libavformat.
///
/// # Safety
///
/// `source` points to the `Mutex<Source>` of a live [`File`].
unsafe fn answer(source: *mut c_void, work: impl FnOnce(&mut Source) -> io::Result<i64>) -> i64 {
    // SAFETY: by this function's contract.
    let mut source = unsafe { &*source.cast::<Mutex<Source>>() }.lock();
    let failure = match panic::catch_unwind(AssertUnwindSafe(|| work(&mut source))) {
        Ok(Ok(answer)) => return answer,
        Ok(Err(error)) => Ok(error),
        Err(panic) => Err(panic),
    };
    source.failure.get_or_insert(failure);
    FAILED.into()
}

unsafe extern "C" fn read(source: *mut c_void, buffer: *mut u8, len: c_int) -> c_int {
    // The buffer may never have been written, so it cannot be a slice. Nor may it be cleared, as libavformat goes back
    // to what it holds if there is no more to read.
    let work = |source: &mut Source| {
        let scratch = &mut source.scratch[..len.min(BUFFER_BYTES) as usize];
        let count = source.cursor.read(scratch)?;
        // SAFETY: libavformat lends `len` bytes.
        unsafe { buffer.copy_from_nonoverlapping(scratch[..count].as_ptr(), count) };
        Ok(if count == 0 { av::AVERROR_EOF.into() } else { count as i64 })
    };
    // SAFETY: libavformat passes our source.
    unsafe { answer(source, work) as c_int }
}

unsafe extern "C" fn seek(source: *mut c_void, offset: i64, whence: c_int) -> i64 {
    let work = |Source { cursor, .. }: &mut Source| {
        let position = match (whence, u64::try_from(offset)) {
            (av::AVSEEK_SIZE, _) => {
                let here = cursor.stream_position()?;
                let Ok(len) = cursor.seek(SeekFrom::End(0)) else { return Ok(FAILED.into()) };
                cursor.seek(SeekFrom::Start(here)).map(|_| len)?
            }
            // libavformat turns every other seek into one from the start.
            (av::SEEK_SET, Ok(position)) => cursor.seek(SeekFrom::Start(position))?,
            _ => return Ok(FAILED.into()),
        };
        Ok(position.cast_signed())
    };
    // SAFETY: libavformat passes our source.
    unsafe { answer(source, work) }
}

extern "C" fn refuse_to_open(
    _: *mut av::AVFormatContext,
    _: *mut *mut av::AVIOContext,
    _url: *const c_char,
    _flags: c_int,
    _options: *mut *mut av::AVDictionary,
) -> c_int {
    av::AVERROR(av::EACCES)
}

unsafe extern "C" fn free_io(io: *mut *mut av::AVIOContext) {
    // SAFETY: the context is alive. Its buffer, which libavformat may have replaced, is ours to free.
    unsafe {
        av::av_free((**io).buffer.cast());
        av::avio_context_free(io);
    }
}

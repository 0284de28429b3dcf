//! NVDEC's decoder: a few surfaces that pictures are decoded into and copied out of.

use std::ffi::c_void;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use cuvid_sys::{
    CUVIDDECODECREATEINFO, CUVIDGETDECODESTATUS, CUVIDPARSERDISPINFO, CUVIDPICPARAMS,
    CUVIDPROCPARAMS, CUVIDRECONFIGUREDECODERINFO, cudaVideoCreateFlags, cudaVideoDeinterlaceMode,
    cuvidDecodeStatus,
};

use super::library::Nvdec;
use super::sequence::{MACROBLOCK, Sequence, has_unpadded_width};
use crate::demux::Codec;
use crate::driver::{Handle, Rows};
use crate::error::log;
use crate::{Error, ErrorKind, Frame, Layout, Result, Stream, VideoInfo};

/// The sleep between polls of a picture's status. Several pictures are queued behind the one that is waited for, so the
/// engine does not idle meanwhile.
const POLL_INTERVAL: Duration = Duration::from_micros(100);
/// After polling for this long we map the picture, which waits in the driver and so reports a failed engine.
const LONGEST_POLL: Duration = Duration::from_millis(200);

pub(super) struct Surfaces {
    nvdec: Nvdec,
    handle: Handle<c_void>,
    stream: Stream,
    sequence: Sequence,
    largest_size: (u32, u32),
    count: u32,
    mapped: Option<Mapped>,
    /// The surface of the latest picture, which may still be being decoded.
    latest: Option<i32>,
}

/// A picture stays mapped after its copy is queued, so that the wait for the copy is over by the
/// time that anything needs it.
struct Mapped {
    surface: i32,
    address: u64,
}

/// NVDEC scales unless its output is as large as its input, and needs an even width and height. So it outputs the whole
/// padded picture, and the copy crops it.
fn output_size(sequence: &Sequence) -> (u32, u32) {
    let (width, height) = sequence.coded_size;
    (width.next_multiple_of(2), height.next_multiple_of(2))
}

impl Surfaces {
    pub(super) fn new(
        nvdec: &Nvdec,
        stream: &Stream,
        sequence: Sequence,
        count: u32,
        largest_size: (u32, u32),
    ) -> Result<Self> {
        let (coding, (width, height)) = (sequence.coding, output_size(&sequence));
        let mut request = CUVIDDECODECREATEINFO {
            CodecType: nvdec.raw_codec(coding.codec)?,
            ChromaFormat: coding.chroma,
            bitDepthMinus8: (coding.depth - 8).into(),
            OutputFormat: coding.output,
            ulWidth: sequence.coded_size.0.into(),
            ulHeight: sequence.coded_size.1.into(),
            ulMaxWidth: largest_size.0.into(),
            ulMaxHeight: largest_size.1.into(),
            ulTargetWidth: width.into(),
            ulTargetHeight: height.into(),
            ulNumDecodeSurfaces: count.into(),
            ulNumOutputSurfaces: 1,
            ulCreationFlags: cudaVideoCreateFlags::cudaVideoCreate_PreferCUVID.0 as _,
            DeinterlaceMode: cudaVideoDeinterlaceMode::cudaVideoDeinterlaceMode_Weave,
            ..Default::default()
        };
        (request.display_area.right, request.display_area.bottom) = (width as i16, height as i16);
        let mut handle = ptr::null_mut();
        // SAFETY: the call reads the request and writes the handle.
        nvdec.context.make_room_for(|| unsafe {
            cuvid!(nvdec.context.enter()?, nvdec.api, cuvidCreateDecoder(&mut handle, &mut request))
        })?;
        Ok(Self {
            nvdec: nvdec.clone(),
            handle: Handle(handle),
            stream: stream.clone(),
            sequence,
            largest_size,
            count,
            mapped: None,
            latest: None,
        })
    }

    pub(super) fn sequence(&self) -> &Sequence {
        &self.sequence
    }

    pub(super) fn count(&self) -> u32 {
        self.count
    }

    pub(super) fn largest_size(&self) -> (u32, u32) {
        self.largest_size
    }

    /// Whether `count` pictures of `sequence` fit.
    pub(super) fn can_hold(&self, sequence: &Sequence, count: u32) -> bool {
        sequence.coding == self.sequence.coding
            && sequence.largest_size.0 <= self.largest_size.0
            && sequence.largest_size.1 <= self.largest_size.1
            && count <= self.count
    }

    /// Goes on with a sequence that fits. The pictures stay, as VP9 and AV1 may refer to those of
    /// another size.
    pub(super) fn switch_to(&mut self, sequence: Sequence) -> Result<()> {
        if sequence.coded_size != self.sequence.coded_size {
            // A stream that was given up may have left pictures on the engine, and a map waits for them.
            if let Some(picture_index) = self.latest.take() {
                self.map(&CUVIDPARSERDISPINFO {
                    picture_index,
                    progressive_frame: 1,
                    ..Default::default()
                })?;
            }
            self.unmap()?;
            let (width, height) = output_size(&sequence);
            let mut request = CUVIDRECONFIGUREDECODERINFO {
                ulWidth: sequence.coded_size.0,
                ulHeight: sequence.coded_size.1,
                ulTargetWidth: width,
                ulTargetHeight: height,
                ulNumDecodeSurfaces: self.count,
                ..Default::default()
            };
            (request.display_area.right, request.display_area.bottom) =
                (width as i16, height as i16);
            let Nvdec { api, context } = &self.nvdec;
            // SAFETY: the decoder is alive, and has nothing mapped.
            unsafe {
                cuvid!(context.enter()?, api, cuvidReconfigureDecoder(self.handle.0, &mut request))
            }?;
        }
        self.sequence = sequence;
        Ok(())
    }

    /// The surfaces that decoding `picture` writes. AV1's film grain goes on a copy.
    pub(super) fn written_by(&self, picture: &CUVIDPICPARAMS) -> [i32; 2] {
        if self.sequence.coding.codec != Codec::Av1 {
            return [picture.CurrPicIdx; 2];
        }
        // SAFETY: the union holds the codec's own member, which is plain numbers.
        let av1 = unsafe { &picture.CodecSpecific.av1 };
        [
            picture.CurrPicIdx,
            if av1.apply_grain() == 0 { picture.CurrPicIdx } else { av1.decodePicIdx },
        ]
    }

    /// Whether the engine found fault with the data of the picture in `surface`. The answer is valid once that picture,
    /// or a later one, has been [waited for](Self::wait_for).
    pub(super) fn is_damaged(&self, surface: i32) -> Result<bool> {
        let faults = [
            cuvidDecodeStatus::cuvidDecodeStatus_Error,
            cuvidDecodeStatus::cuvidDecodeStatus_Error_Concealed,
        ];
        Ok(faults.contains(&self.status(surface)?))
    }

    /// Sleeps until `picture` is decoded, if its codec has a status.
    pub(super) fn wait_for(&mut self, picture: &CUVIDPARSERDISPINFO) -> Result<()> {
        self.check(picture.picture_index)?;
        let start = Instant::now();
        while self.status(picture.picture_index)? == cuvidDecodeStatus::cuvidDecodeStatus_InProgress
        {
            if start.elapsed() > LONGEST_POLL {
                return self.map(picture).map(drop);
            }
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    fn status(&self, surface: i32) -> Result<cuvidDecodeStatus> {
        let (Nvdec { api, context }, mut status) = (&self.nvdec, CUVIDGETDECODESTATUS::default());
        let _current = context.enter()?;
        // SAFETY: the decoder is alive, and the call only fills in the struct. It fails for a codec that has no
        // status, and the struct then reports no fault.
        let _ = unsafe { (api.cuvidGetDecodeStatus)(self.handle.0, surface, &mut status) };
        Ok(status.decodeStatus)
    }

    /// Starts to decode a picture.
    ///
    /// # Safety
    ///
    /// The parser has filled in `picture`, and is waiting for this call.
    pub(super) unsafe fn decode(&mut self, picture: &mut CUVIDPICPARAMS) -> Result<()> {
        let written = self.written_by(picture);
        written.into_iter().try_for_each(|surface| self.check(surface))?;
        if has_unpadded_width(self.sequence.coding.codec) {
            // The parser rounds this down, which loses the last column.
            picture.PicWidthInMbs = (self.sequence.coded_size.0 / MACROBLOCK).cast_signed();
        }
        if self.mapped.as_ref().is_some_and(|mapped| written.contains(&mapped.surface)) {
            self.unmap()?;
        }
        let Nvdec { api, context } = &self.nvdec;
        // SAFETY: by this function's contract. Nothing is reading the surface.
        unsafe { cuvid!(context.enter()?, api, cuvidDecodePicture(self.handle.0, picture)) }?;
        self.latest = Some(picture.CurrPicIdx);
        Ok(())
    }

    /// Waits until `picture` is decoded, and queues a copy of its visible part. `frame` has the
    /// sequence's format and visible size.
    pub(super) fn copy_out(
        &mut self,
        picture: &CUVIDPARSERDISPINFO,
        frame: &mut Frame,
    ) -> Result<()> {
        let Sequence { info, origin: (left, top), .. } = self.sequence;
        assert!(frame.info().same_shape(&info));
        let (address, pitch) = self.map(picture)?;
        if self.sequence.coding.codec == Codec::Mjpeg {
            // The driver finishes a JPEG on the default stream, whichever stream it is told to use.
            self.stream.wait(&Stream::default_of(&self.nvdec.context)?.record()?)?;
        }
        let (format, (width, height)) = (info.format(), output_size(&self.sequence));
        let layout =
            Layout::padded(VideoInfo::new(format, width, height)?, pitch, height as usize)?;
        let queue = self.stream.queue()?;
        frame.write_on(&self.stream, |planes| {
            layout.planes().iter().zip(planes).enumerate().try_for_each(|(index, (from, to))| {
                let (across, down) = format.plane_subsampling(index);
                let offset = from.offset
                    + (top / down) as usize * from.pitch
                    + (left / across) as usize * format.group_bytes(index);
                let from = Rows { address: address + offset as u64, pitch: from.pitch };
                // SAFETY: the visible part is inside the picture, which is written earlier on this
                // stream and unmapped only once the stream is idle. `write_on` orders the frame.
                unsafe { queue.copy(from, to.rows(), to.row_bytes, to.rows) }
            })
        })?
    }

    /// Maps `picture` in place of any other, and returns its address and pitch.
    fn map(&mut self, picture: &CUVIDPARSERDISPINFO) -> Result<(u64, usize)> {
        let surface = picture.picture_index;
        self.check(surface)?;
        self.unmap()?;
        let mut request = CUVIDPROCPARAMS {
            progressive_frame: picture.progressive_frame,
            top_field_first: picture.top_field_first,
            unpaired_field: (picture.repeat_first_field < 0).into(),
            output_stream: self.stream.as_raw(),
            ..Default::default()
        };
        let (Nvdec { api, context }, mut address, mut pitch) = (&self.nvdec, 0, 0);
        // SAFETY: the decoder and the stream are alive, and the one output surface is free.
        unsafe {
            cuvid!(
                context.enter()?,
                api,
                cuvidMapVideoFrame64(
                    self.handle.0,
                    surface,
                    &mut address,
                    &mut pitch,
                    &mut request
                )
            )
        }?;
        self.mapped = Some(Mapped { surface, address });
        Ok((address, pitch as usize))
    }

    fn unmap(&mut self) -> Result<()> {
        let Some(Mapped { address, .. }) = self.mapped else { return Ok(()) };
        self.stream.synchronize()?;
        let Nvdec { api, context } = &self.nvdec;
        let current = context.enter()?;
        self.mapped = None;
        // SAFETY: the picture is mapped, and the copy from it is over.
        unsafe { cuvid!(current, api, cuvidUnmapVideoFrame64(self.handle.0, address)) }
    }

    /// Fails if `surface` is out of range, as the parser may still count on more surfaces after a refused sequence.
    fn check(&self, surface: i32) -> Result<()> {
        if surface.cast_unsigned() < self.count {
            return Ok(());
        }
        let message = "a picture does not belong to the stream's latest header";
        Err(Error::new(ErrorKind::InvalidData, message))
    }
}

impl Drop for Surfaces {
    fn drop(&mut self) {
        let Nvdec { api, context } = &self.nvdec;
        context.release(|current| {
            if let Some(Mapped { address, .. }) = self.mapped {
                // Both waits fail only if the context is lost, with the decoder in it.
                self.stream.synchronize().or_else(|_| context.synchronize())?;
                // SAFETY: the picture is mapped, and the copy from it is over.
                log(unsafe {
                    cuvid!(current, api, cuvidUnmapVideoFrame64(self.handle.0, address))
                });
            }
            // SAFETY: no copy reads its surfaces, and the handle is not used again.
            unsafe { cuvid!(current, api, cuvidDestroyDecoder(self.handle.0)) }
        });
    }
}

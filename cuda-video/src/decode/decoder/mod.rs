//! Packets in, frames out.

use std::fmt;

use super::engine::{Coded, Engine, Event, Stated};
use super::ledger::{Ledger, Output, Record, SERIAL_STEP};
use super::recipe::{Recipe, Resources, Spares};
use crate::demux::gate::{Gate, Verdict};
use crate::demux::headers::jpeg::Cut;
use crate::demux::headers::{Picture, Scanner};
use crate::demux::{Codec, Demuxer, Packet, PictureId};
use crate::video::tag;
use crate::{Context, Error, ErrorKind, Frame, Result, Tags};

tag! {
    /// Where pictures are decoded.
    Backend, "decoder" {
        /// By the GPU's NVDEC engines.
        Gpu = "gpu",
        /// By libavcodec, with the `ffmpeg` feature. The frames are then uploaded.
        Cpu = "cpu",
    }
}

/// How a [`Decoder`] is set up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DecoderOptions {
    /// Whether each frame comes as early as the stream's headers allow: without B-frames, with its
    /// own packet. Otherwise it comes some packets later, which is faster and takes more memory.
    pub low_latency: bool,
    /// Tags that override the stream's, as a container's do.
    pub tags: Tags,
}

/// Decodes one stream: on the GPU, and with the `ffmpeg` feature on the CPU from the first key frame that the GPU
/// refuses.
///
/// Frames come in display order, at their visible size, with their packet's timestamp and the
/// stream's tags. They are NV12, P010 or P012 for 4:2:0, on either backend; the
/// size and format may change from one frame to the next. They are ordinary frames: hold any
/// number, for longer than the decoder if you like. Their memory is reused once they are dropped.
///
/// A stream may be joined anywhere: what cannot be decoded from there yields no frames.
///
/// ```no_run
/// use cuda_video::Context;
/// use cuda_video::decode::{Codec, Decoder, Packet};
///
/// # let camera: Vec<(Vec<u8>, std::time::Duration)> = Vec::new();
/// let mut decoder = Decoder::new(&Context::primary(0)?, Codec::H264)?;
/// for (data, timestamp) in camera {
///     decoder.send(Packet::new(&data, Some(timestamp)))?;
///     while let Some(frame) = decoder.receive() {
///         println!("{}, damaged: {}", frame.info(), frame.is_damaged());
///     }
/// }
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[doc(alias = "NVDEC", alias = "CUvideodecoder")]
pub struct Decoder {
    recipe: Recipe,
    resources: Resources,
    backend: Backend,
    engine: Box<dyn Engine>,
    spares: Spares,
    scanner: Scanner,
    gate: Gate<Record>,
    ledger: Ledger,
    /// The serial of the latest picture or loss. Serials rise in decoding order.
    serial: u64,
    /// Whether the engine may not have seen the latest headers.
    needs_headers: bool,
}

impl Decoder {
    /// A decoder for `codec`, with the default options.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if neither the GPU nor this build can decode the codec.
    pub fn new(context: &Context, codec: Codec) -> Result<Self> {
        Self::with_options(context, codec, DecoderOptions::default())
    }

    /// As [`new`](Self::new), with options.
    ///
    /// # Errors
    ///
    /// As [`new`](Self::new).
    pub fn with_options(context: &Context, codec: Codec, options: DecoderOptions) -> Result<Self> {
        Self::start(
            Recipe::new(codec, options.tags, None),
            Resources::new(context, options.low_latency),
        )
    }

    /// As [`with_options`](Self::with_options), but it decodes only on `backend`, with no fallback.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if `backend` cannot decode the codec, as the CPU cannot without
    /// the `ffmpeg` feature.
    pub fn with_backend(
        context: &Context,
        codec: Codec,
        options: DecoderOptions,
        backend: Backend,
    ) -> Result<Self> {
        Self::start(
            Recipe::new(codec, options.tags, Some(backend)),
            Resources::new(context, options.low_latency),
        )
    }

    /// A decoder for the packets of `demuxer`. It takes the container's tags, and any settings that the codec needs
    /// from there. Given a `backend`, it uses no other.
    ///
    /// # Errors
    ///
    /// As [`new`](Self::new) or [`with_backend`](Self::with_backend), and
    /// [`InvalidData`](crate::ErrorKind::InvalidData) if libavcodec rejects the container's settings.
    pub fn for_track(
        context: &Context,
        demuxer: &Demuxer,
        options: DecoderOptions,
        backend: Option<Backend>,
    ) -> Result<Self> {
        Self::start(
            Recipe::for_track(demuxer, options.tags, backend)?,
            Resources::new(context, options.low_latency),
        )
    }

    pub(crate) fn start(recipe: Recipe, resources: Resources) -> Result<Self> {
        Self::assemble(recipe, resources, Spares::default())
    }

    /// A decoder for another stream, which reuses any of this decoder's engines that suit the new `recipe`.
    pub(crate) fn restart(mut self, recipe: Recipe) -> Result<Self> {
        self.engine.reset();
        self.spares[self.backend as usize] = Some(self.engine);
        for &backend in Backend::ALL.iter().filter(|&&it| !recipe.can_reuse(&self.recipe, it)) {
            self.spares[backend as usize] = None;
        }
        Self::assemble(recipe, self.resources, self.spares)
    }

    fn assemble(recipe: Recipe, resources: Resources, mut spares: Spares) -> Result<Self> {
        let (backend, engine) = recipe.engine(&resources, &mut spares)?;
        Ok(Self {
            backend,
            engine,
            spares,
            scanner: Scanner::new(recipe.codec),
            gate: Gate::default(),
            ledger: Ledger::new(recipe.codec.reorders(), resources.low_latency),
            serial: 0,
            needs_headers: false,
            recipe,
            resources,
        })
    }

    /// Where pictures are decoded now.
    pub fn backend(&self) -> Backend {
        self.backend
    }

    /// Decodes the next packet, in decoding order. It may sleep until an earlier picture is decoded.
    ///
    /// After an error or a lost packet, go on sending: frames are exact again from the next key frame, and
    /// [marked](Frame::is_damaged) until then.
    ///
    /// # Errors
    ///
    /// [`Unsupported`](crate::ErrorKind::Unsupported) for a depth, size, chroma format or colour tag that cannot be
    /// decoded. [`InvalidData`](crate::ErrorKind::InvalidData) for a malformed packet or header.
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) for a packet over [`Packet::MAX_BYTES`].
    pub fn send(&mut self, packet: Packet<'_>) -> Result<()> {
        let (bytes, most, codec) = (packet.data.len(), Packet::MAX_BYTES, self.recipe.codec);
        if bytes > most {
            return Err(Error::invalid(format!("a packet has {bytes} bytes; the limit is {most}")));
        }
        let Some(parts) = self.scanner.split(packet.data) else {
            self.note_loss();
            let message = format!(
                "a packet of {codec} must hold whole pictures, and begin with a start code"
            );
            return Err(Error::new(ErrorKind::InvalidData, message));
        };
        if packet.follows_loss {
            self.note_loss();
        }
        let (mut rest, mut has_picture, mut part) = (packet, false, 0);
        match self.recipe.jpeg_framing.as_mut().and_then(|it| it.check(packet.data)) {
            // libavcodec would weave a lone field with the next packet's.
            Some(Cut::Field) => {
                self.note_loss();
                return Ok(());
            }
            Some(Cut::Frame) => rest.is_damaged = true,
            None => {}
        }
        for data in parts {
            let picture = self.scanner.scan(data, packet.is_key);
            let has_new_headers = self.scanner.take_header_change();
            let is_fed = picture
                .map_or(Ok(false), |it| self.send_picture(&Packet { data, ..rest }, part, &it))?;
            self.needs_headers |= has_new_headers && !is_fed;
            let Some(picture) = picture else { continue };
            has_picture = true;
            if picture.yields_frame != Some(false) {
                (rest.timestamp, rest.decoding_time, part) = (None, None, part + 1);
            }
        }
        if packet.is_damaged && !has_picture {
            self.note_loss();
        }
        Ok(())
    }

    /// Takes the next frame, if the packets so far have yielded one. It never sleeps.
    pub fn receive(&mut self) -> Option<Frame> {
        self.ledger.take().map(|output| output.frame)
    }

    /// Ends the stream, so that all its frames can be received. Another stream may follow, from a key frame with its
    /// headers.
    ///
    /// # Errors
    ///
    /// As [`send`](Self::send), for the pictures that were still being decoded.
    #[doc(alias = "drain")]
    pub fn flush(&mut self) -> Result<()> {
        self.scanner = Scanner::new(self.recipe.codec);
        self.end_sequence(0)
    }

    /// As [`flush`](Self::flush), but drops the frames that have not been received, as for a seek.
    pub fn reset(&mut self) {
        (self.scanner, self.gate) = (Scanner::new(self.recipe.codec), Gate::default());
        self.engine.reset();
        self.ledger = Ledger::new(self.recipe.codec.reorders(), self.resources.low_latency);
    }

    pub(crate) fn receive_output(&mut self) -> Option<Output> {
        self.ledger.take()
    }

    /// Whether frames are missing after the last one that was received.
    pub(crate) fn ends_in_loss(&self) -> bool {
        self.ledger.ends_in_loss()
    }

    /// Whether a picture has come at which decoding can start.
    pub(crate) fn has_started(&self) -> bool {
        self.gate.is_open()
    }

    pub(crate) fn stated(&self) -> Stated {
        self.engine.stated()
    }

    fn note_loss(&mut self) {
        self.serial += 1;
        self.ledger.add_loss(self.serial, self.serial);
    }

    /// Records one picture in the ledger, and sends it to the engine if it is needed. Returns whether it was sent.
    fn send_picture(&mut self, packet: &Packet<'_>, part: u32, picture: &Picture) -> Result<bool> {
        if let Some(unshown) = picture.restart.filter(|_| self.gate.is_open()) {
            self.end_sequence(if self.recipe.is_indexed { 0 } else { unshown })?;
        }
        self.serial += SERIAL_STEP;
        let (serial, was_open) = (self.serial, self.gate.is_open());
        let record = Record {
            picture: PictureId { packet: packet.number, part },
            since: serial,
            blame: serial,
            timestamp: packet.timestamp.or(packet.decoding_time),
            has_decoding_time: packet.timestamp.is_none() && picture.yields_frame != Some(false),
            colour: self.recipe.colour.or(self.scanner.sequence().colour),
            is_hidden: packet.is_hidden || picture.yields_frame == Some(false),
            is_reference: picture.is_reference,
            must_yield: picture.yields_frame == Some(true),
            is_damaged: packet.is_damaged,
            is_checked: false,
            display_order: picture.display_order,
        };
        let mut admitted = Vec::new();
        let accept = |serial, since, record| admitted.push((serial, Record { since, ..record }));
        let verdict = self.gate.admit(self.recipe.codec, picture, (serial, record), accept);
        let blame = self.gate.start_led_by(picture).map_or(serial, |start| start - 1);
        if matches!(verdict, Verdict::Complete { .. }) && picture.lacks_reference && was_open {
            self.ledger.add_loss(serial - 1, blame.min(serial - 1));
        }
        // This picture's own frame is never right, but its damage spoils the gradual refresh that builds on it.
        if verdict == Verdict::Refreshing
            && (packet.is_damaged || (picture.lacks_reference && was_open))
        {
            self.ledger.add_fault(serial);
        }
        let is_left_out =
            packet.is_hidden && picture.is_disposable() && was_open && !picture.lacks_key;
        for (its_serial, record) in admitted {
            match its_serial == serial {
                true if is_left_out => {}
                true => self.ledger.expect(serial, Record { blame, ..record }),
                false => self.ledger.expect(its_serial, record),
            }
        }
        if is_left_out || matches!(verdict, Verdict::Incomplete | Verdict::Closed) {
            return Ok(false);
        }
        let led_in = match picture.lacks_key && self.recipe.codec == Codec::H264 {
            _ if !was_open => self.lead_in(),
            // The display order has started again with no key frame. Without a flush, each engine would drop a
            // different set of the pictures that now seem long past.
            true => self.engine.flush().and_then(|()| self.lead_in()),
            false => Ok(()),
        };
        match led_in
            .and_then(|()| self.feed(self.serial, packet, picture.yields_frame == Some(false)))
        {
            Ok(()) => {
                self.ledger.note_all(std::iter::from_fn(|| self.engine.receive())).map(|()| true)
            }
            Err(error) => self.recover(error, packet, part, picture),
        }
    }

    /// Readies the engine to start at the latest picture. The made-up reference that this may send is not in the
    /// ledger, so its frame is dropped.
    fn lead_in(&mut self) -> Result<()> {
        self.needs_headers = true;
        let Some(data) = self.scanner.lead_in() else { return Ok(()) };
        self.feed(self.serial - 1, &Packet { is_hidden: true, ..Packet::new(&data, None) }, false)?;
        self.needs_headers = true;
        Ok(())
    }

    fn feed(&mut self, serial: u64, packet: &Packet<'_>, is_unshown: bool) -> Result<()> {
        let with_headers = std::mem::take(&mut self.needs_headers)
            .then(|| self.scanner.stored_headers().chain(packet.data).copied().collect::<Vec<_>>());
        self.engine.send(&Coded {
            data: with_headers.as_deref().unwrap_or(packet.data),
            headers: with_headers.as_ref().map_or(&[], |it| &it[..it.len() - packet.data.len()]),
            serial,
            sequence: self.scanner.sequence(),
            is_unshown,
            is_hidden: packet.is_hidden,
            #[cfg(feature = "ffmpeg")]
            is_key: packet.is_key,
            #[cfg(feature = "ffmpeg")]
            palette: packet.palette,
        })
    }

    /// Handles the engine's failure on the latest picture by ending the sequence. If the CPU can take over at this
    /// picture, sends the picture there; otherwise returns the error.
    fn recover(
        &mut self,
        error: Error,
        packet: &Packet<'_>,
        part: u32,
        picture: &Picture,
    ) -> Result<bool> {
        self.ledger.withdraw(self.serial);
        // `error` is the cause, so a further error from the flush is ignored.
        let _ = self.end_sequence(0);
        let engine = match Gate::<()>::default().judge(picture, 0) {
            Verdict::Closed => Err(error),
            _ => self.recipe.fallback(self.backend, error, &self.resources, &mut self.spares),
        };
        let engine = engine.inspect_err(|_| self.note_loss())?;
        self.spares[self.backend as usize] = Some(std::mem::replace(&mut self.engine, engine));
        self.backend = Backend::Cpu;
        self.send_picture(packet, part, picture)
    }

    /// Flushes the engine and closes the gate. The sequence's last `unshown` frames are dropped.
    fn end_sequence(&mut self, unshown: u32) -> Result<()> {
        self.gate = Gate::default();
        let flushed = self.engine.flush();
        let events: Vec<_> = std::iter::from_fn(|| self.engine.receive()).collect();
        for serial in events.iter().rev().filter_map(Event::frame_serial).take(unshown as usize) {
            self.ledger.withdraw(serial);
        }
        let noted = self.ledger.note_all(events);
        self.ledger.settle();
        flushed.and(noted)
    }
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decoder")
            .field("codec", &self.recipe.codec)
            .field("backend", &self.backend)
            .field("context", &self.resources.context)
            .finish()
    }
}

#[cfg(test)]
mod tests;

//! Puts frames the right way up.

use super::Reader;
use crate::decode::Track;
use crate::{ConvertOptions, Frame, Result, Stream};

pub(super) struct Turner {
    reader: Reader,
    /// None if frames stay as they are stored.
    track: Option<Track>,
    /// The stream for copies and conversions, made when it is first needed.
    stream: Option<Stream>,
}

impl Turner {
    pub(super) fn new(reader: &Reader, track: &Track, upright: bool) -> Self {
        Self { reader: reader.clone(), track: upright.then_some(*track), stream: None }
    }

    pub(super) fn turn(&mut self, stored: Frame) -> Result<Frame> {
        if self.geometry(&stored) == ConvertOptions::default() {
            Ok(stored)
        } else {
            self.turn_copy(&stored)
        }
    }

    /// As [`turn`](Self::turn), for a frame that is wanted again.
    pub(super) fn turn_copy(&mut self, stored: &Frame) -> Result<Frame> {
        let geometry = self.geometry(stored);
        let mut frame = self.reader.workers.supply().acquire(geometry.unscaled(stored.info())?)?;
        let stream = match &mut self.stream {
            Some(stream) => stream,
            none => none.insert(Stream::new(frame.context())?),
        };
        if geometry == ConvertOptions::default() {
            frame.copy_from(stream, stored)?;
            frame.set_tags(stored.info().tags())?;
        } else {
            self.reader.workers.converter.convert_with(stream, stored, &mut frame, &geometry)?;
        }
        Ok(frame)
    }

    fn geometry(&self, stored: &Frame) -> ConvertOptions {
        self.track.map(|track| track.geometry(stored.info())).unwrap_or_default()
    }
}

//! Decoding by the GPU's NVDEC engines.

/// Calls NVDEC with `$current`'s context current, and turns its status into a `Result`.
macro_rules! cuvid {
    ($current:expr, $api:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $current.check(stringify!($function), ($api.$function)($($argument),*))
    };
}

mod library;
mod parser;
mod sequence;
mod session;
mod surfaces;

use std::sync::Arc;

use cuvid_sys::cudaVideoChromaFormat;

use super::engine::{Coded, Engine, Event, Stated};
use crate::demux::Codec;
use crate::sync::Mutex;
use crate::{Context, Result};
use library::Nvdec;
use parser::Parser;
use session::Session;

pub(super) struct Hardware {
    nvdec: Nvdec,
    codec: Codec,
    /// None between streams.
    parser: Option<Parser>,
    session: Arc<Mutex<Session>>,
}

impl Hardware {
    /// Fails if the driver has no NVDEC, or the GPU lacks the codec.
    pub(super) fn new(context: &Context, codec: Codec, low_latency: bool) -> Result<Self> {
        let nvdec = Nvdec::load(context)?;
        nvdec.limits(
            codec,
            cudaVideoChromaFormat::cudaVideoChromaFormat_420,
            8,
            &codec.to_string(),
        )?;
        let session = Arc::new(Mutex::new(Session::new(&nvdec, codec, low_latency)?));
        Ok(Self { nvdec, codec, parser: None, session })
    }
}

impl Engine for Hardware {
    fn send(&mut self, picture: &Coded<'_>) -> Result<()> {
        if let Some(what) = picture.sequence.beyond_nvdec {
            return Err(self.nvdec.cannot_decode(what));
        }
        let parser = match &mut self.parser {
            Some(parser) => parser,
            none => {
                self.session.lock().begin_stream();
                none.insert(Parser::new(&self.nvdec, self.codec, &self.session)?)
            }
        };
        let is_for_parser = self.session.lock().expect(picture)?;
        if is_for_parser { parser.parse(picture.data) } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let finished = self.parser.take().map_or(Ok(()), Parser::finish);
        finished.and(self.session.lock().deliver_all())
    }

    fn reset(&mut self) {
        self.parser = None;
        self.session.lock().discard();
    }

    fn receive(&mut self) -> Option<Event> {
        self.session.lock().take_event()
    }

    fn stated(&self) -> Stated {
        self.session.lock().stated()
    }
}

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

use super::Resources;
use super::engine::{Coded, Engine, Event, Stated};
use crate::demux::Codec;
use crate::sync::Mutex;
use crate::{Context, ErrorKind, Result};
use library::Nvdec;
use parser::Parser;
use session::Session;

/// How many NVDEC engines the GPU has: zero if it cannot decode.
pub(crate) fn engine_count(context: &Context) -> Result<usize> {
    match Nvdec::load(context).and_then(|nvdec| nvdec.usual_limits(Codec::H264)) {
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok(0),
        limits => Ok(limits?.nNumNVDECs.max(1).into()),
    }
}

pub(super) struct Hardware {
    nvdec: Nvdec,
    codec: Codec,
    /// None before the first stream, and after a stream that failed or was abandoned.
    parser: Option<Parser>,
    /// The headers that the parser's stream began with.
    headers: Vec<u8>,
    is_between_streams: bool,
    session: Arc<Mutex<Session>>,
}

impl Hardware {
    /// Fails if the driver has no NVDEC, or the GPU lacks the codec.
    pub(super) fn new(resources: &Resources, codec: Codec) -> Result<Self> {
        let nvdec = Nvdec::load(&resources.context)?;
        nvdec.usual_limits(codec)?;
        let session = Arc::new(Mutex::new(Session::new(&nvdec, codec, resources)?));
        Ok(Self {
            nvdec,
            codec,
            parser: None,
            headers: Vec::new(),
            is_between_streams: true,
            session,
        })
    }
}

impl Engine for Hardware {
    fn send(&mut self, picture: &Coded<'_>) -> Result<()> {
        if let Some(what) = picture.sequence.beyond_nvdec {
            return Err(self.nvdec.cannot_decode(what));
        }
        if std::mem::take(&mut self.is_between_streams) {
            // The parser announces headers only when it sees a change that matters to it, so a stream with other
            // headers gets a new parser.
            if picture.headers.is_empty() || picture.headers != self.headers {
                (self.parser, self.headers) = (None, picture.headers.to_vec());
            }
            self.session.lock().begin_stream();
        }
        let parser = match &mut self.parser {
            Some(parser) => parser,
            none => none.insert(Parser::new(&self.nvdec, self.codec, &self.session)?),
        };
        let is_for_parser = self.session.lock().expect(picture)?;
        if is_for_parser { parser.parse(picture.data) } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let parser = self.parser.as_mut().filter(|_| !self.is_between_streams);
        let finished = parser.map_or(Ok(()), Parser::finish);
        self.is_between_streams = true;
        if self.parser.as_ref().is_some_and(Parser::has_failed) {
            self.parser = None;
        }
        finished.and(self.session.lock().deliver_all())
    }

    fn reset(&mut self) {
        if !std::mem::replace(&mut self.is_between_streams, true) {
            self.parser = None;
        }
        self.session.lock().discard();
    }

    fn receive(&mut self) -> Option<Event> {
        self.session.lock().take_event()
    }

    fn stated(&self) -> Stated {
        self.session.lock().stated()
    }
}

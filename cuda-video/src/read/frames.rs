//! Feeds a decoder from a demuxer, and deals with damage as the caller chose.

use std::time::Duration;

use super::Damage;
use crate::decode::{Decoder, Demuxer, Output};
use crate::{Error, ErrorKind, Frame, Result};

pub(super) struct Frames {
    pub(super) demuxer: Demuxer,
    pub(super) decoder: Decoder,
    damage: Damage,
    /// How many frames have been given.
    count: u64,
    /// Set at the last packet, with how the file ended.
    ending: Option<Result<()>>,
}

impl Frames {
    pub(super) fn new(demuxer: Demuxer, decoder: Decoder, damage: Damage) -> Self {
        Self { demuxer, decoder, damage, count: 0, ending: None }
    }

    /// There is none after an error.
    pub(super) fn next(&mut self) -> Result<Option<Frame>> {
        let outcome = self.advance();
        if !matches!(outcome, Ok(Some(_))) {
            self.decoder.reset();
            self.ending = Some(Ok(()));
        }
        outcome
    }

    fn advance(&mut self) -> Result<Option<Frame>> {
        loop {
            if let Some(Output { frame, follows_loss }) = self.decoder.receive_output() {
                // An error that made the decoder lose a picture is the cause, and the damage only its effect.
                let has_failed = |ending: &mut Result<()>| {
                    ending.as_ref().is_err_and(|it| it.kind() != ErrorKind::InvalidData)
                };
                if frame.is_damaged() || follows_loss {
                    self.ending.take_if(has_failed).transpose()?;
                }
                match (self.damage, frame.is_damaged(), follows_loss) {
                    (Damage::Fail, true, _) => {
                        return Err(self.fault(frame.timestamp(), "is damaged"));
                    }
                    (Damage::Fail, _, true) => return Err(self.fault(None, "is missing")),
                    (Damage::Skip, true, _) => continue,
                    _ => self.count += 1,
                }
                return Ok(Some(frame));
            }
            match self.ending.take() {
                None => self.feed(),
                Some(Ok(())) if self.damage == Damage::Fail && self.decoder.ends_in_loss() => {
                    return Err(self.fault(None, "is missing"));
                }
                Some(Err(error)) if error.kind() == ErrorKind::InvalidData => {
                    let is_overlooked = self.damage != Damage::Fail && self.count > 0;
                    let message = format!("at frame {}, {error}", self.count + 1);
                    return if is_overlooked {
                        Ok(None)
                    } else {
                        Err(Error::new(error.kind(), message))
                    };
                }
                Some(ending) => return ending.map(|()| None),
            }
        }
    }

    fn feed(&mut self) {
        let ending = match self.demuxer.next_packet() {
            Ok(Some(packet)) => match self.decoder.send(packet) {
                Ok(()) => return,
                Err(error)
                    if self.damage != Damage::Fail && error.kind() == ErrorKind::InvalidData =>
                {
                    return;
                }
                failure => failure,
            },
            last => last.map(drop),
        };
        self.ending = Some(ending.and(self.decoder.flush()));
    }

    /// Frames are counted from 1.
    fn fault(&self, time: Option<Duration>, what: &str) -> Error {
        let when =
            time.map(|time| format!(", at {:.3} s,", time.as_secs_f64())).unwrap_or_default();
        let message = format!(
            "frame {}{when} {what}; to read on, choose to skip or conceal damage",
            self.count + 1
        );
        Error::new(ErrorKind::InvalidData, message)
    }
}

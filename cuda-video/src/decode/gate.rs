//! Decides which pictures can be decoded, when a stream may be joined anywhere.
//!
//! NVIDIA's parser crashes or invents frames if it is started anywhere but at a key frame, and what
//! libavcodec does differs by codec and by version. So neither is given such pictures.

use crate::demux::headers::{Picture, Start};

/// Closed until a picture comes at which decoding can start.
#[derive(Default)]
pub(super) struct Gate {
    /// The serial of the latest start from which all that is to come can be decoded.
    settled: Option<u64>,
    /// A later one, from which only some of it can.
    recovery: Option<Recovery>,
}

struct Recovery {
    serial: u64,
    frames_left: u32,
    /// That of the first picture that is right.
    order: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    /// Decoding has not started.
    Closed,
    /// It has, but this picture needs some from before that.
    Incomplete,
    /// It needs no picture with a lower serial than `since`.
    Complete { since: u64 },
}

impl Gate {
    pub(super) fn is_open(&self) -> bool {
        self.settled.is_some() || self.recovery.is_some()
    }

    /// If the picture just admitted is shown before the latest start but decoded after it, that start's serial. Pictures
    /// that are shown later do not refer to it.
    pub(super) fn start_led_by(&self, picture: &Picture) -> Option<u64> {
        self.recovery
            .as_ref()
            .filter(|it| it.frames_left == 0 && picture.order < it.order)
            .map(|it| it.serial)
    }

    pub(super) fn admit(&mut self, picture: &Picture, serial: u64) -> Verdict {
        match (picture.start, &mut self.recovery) {
            (Start::Clean | Start::Recovery(0), Some(recovery)) if recovery.frames_left > 0 => {
                self.recovery = None;
                return self.admit(picture, serial);
            }
            (Start::Clean, _) => *self = Self { settled: Some(serial), recovery: None },
            (_, Some(recovery)) if recovery.frames_left > 0 => {
                recovery.frames_left = recovery.frames_left.saturating_sub(picture.frames_on);
                recovery.order = picture.order;
            }
            (Start::Recovery(frames_left), earlier) => {
                let earlier =
                    earlier.replace(Recovery { serial, frames_left, order: picture.order });
                self.settled = earlier.map(|it| it.serial).or(self.settled);
            }
            (Start::No, _) => {}
        }
        let recovered =
            self.recovery.as_ref().filter(|it| it.frames_left == 0 && picture.order >= it.order);
        match recovered.map(|it| it.serial).or(self.settled) {
            Some(since) => Verdict::Complete { since },
            None if self.is_open() => Verdict::Incomplete,
            None => Verdict::Closed,
        }
    }
}

//! Decides which pictures can be decoded, when a stream may be joined anywhere.
//!
//! NVIDIA's parser crashes or invents frames if it is started anywhere but at a key frame, and what
//! libavcodec does differs by codec and by version. So neither is given such pictures.

use super::Codec;
use super::headers::{Picture, Start};

/// A picture is given up when one that was decoded this much later is shown. Encoders reorder by up to 32.
pub(crate) const MOST_OVERTAKEN: usize = 48;

/// Closed until a picture comes at which decoding can start. `T` is what its user keeps of each picture.
pub(crate) struct Gate<T> {
    /// The serial of the latest start from which all that is to come can be decoded.
    settled: Option<u64>,
    /// A later start, from which only some of the pictures to come can be decoded.
    recovery: Option<Recovery>,
    /// The latest references of a gradual refresh, each with its serial and order. References that are shown after the
    /// picture which completes it are right too.
    refreshing: Vec<(u64, i64, T)>,
}

impl<T> Default for Gate<T> {
    fn default() -> Self {
        Self { settled: None, recovery: None, refreshing: Vec::new() }
    }
}

struct Recovery {
    serial: u64,
    frames_left: u32,
    /// The order of the first picture that decodes correctly.
    order: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verdict {
    /// Decoding has not started.
    Closed,
    /// Decoding has started, but this picture needs pictures from before the start.
    Incomplete,
    /// Incomplete, but the picture must still be decoded: H.264 numbers its references, and a gradual refresh builds on
    /// them, right or not.
    Refreshing,
    /// The picture can be decoded, and needs no picture with a lower serial than `since`.
    Complete { since: u64 },
}

impl<T> Gate<T> {
    pub(crate) fn is_open(&self) -> bool {
        self.settled.is_some() || self.recovery.is_some()
    }

    /// If the picture just admitted is shown before the latest start but decoded after it, that start's serial.
    /// Pictures that are shown later do not refer to such a leading picture.
    pub(crate) fn start_led_by(&self, picture: &Picture) -> Option<u64> {
        self.recovery
            .as_ref()
            .filter(|it| it.frames_left == 0 && picture.order < it.order)
            .map(|it| it.serial)
    }

    /// Gives `accept` the `item` of each picture that is now known to be right, with its serial and the `since` of the
    /// verdict. Serials never fall.
    pub(crate) fn admit(
        &mut self,
        codec: Codec,
        picture: &Picture,
        (serial, item): (u64, T),
        mut accept: impl FnMut(u64, u64, T),
    ) -> Verdict {
        let mut refreshing = std::mem::take(&mut self.refreshing);
        refreshing.retain(|it| it.1 > picture.order);
        match self.judge(picture, serial) {
            Verdict::Complete { since } => {
                refreshing.retain(|it| it.0 >= since);
                refreshing.into_iter().for_each(|(serial, _, item)| accept(serial, since, item));
                accept(serial, since, item);
                Verdict::Complete { since }
            }
            Verdict::Incomplete if codec == Codec::H264 && picture.is_reference => {
                refreshing.drain(..refreshing.len().saturating_sub(MOST_OVERTAKEN));
                refreshing.push((serial, picture.order, item));
                self.refreshing = refreshing;
                Verdict::Refreshing
            }
            verdict => {
                self.refreshing = refreshing;
                verdict
            }
        }
    }

    /// As [`admit`](Self::admit), for a user who only wants to know where decoding must start.
    pub(crate) fn judge(&mut self, picture: &Picture, serial: u64) -> Verdict {
        match (picture.start, &mut self.recovery) {
            (Start::Clean | Start::Recovery(0), Some(recovery)) if recovery.frames_left > 0 => {
                self.recovery = None;
                return self.judge(picture, serial);
            }
            (Start::Clean, _) => (self.settled, self.recovery) = (Some(serial), None),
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

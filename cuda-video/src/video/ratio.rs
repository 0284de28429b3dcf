//! Ratios of whole numbers: pixels' shapes, and frame rates.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use crate::{Error, Result};

/// A positive ratio, in its lowest terms.
///
/// It displays as `16:9`, and parses from that, from `30000/1001`, or from a number.
///
/// ```
/// # use cuda_video::Ratio;
/// assert_eq!(Ratio::new(1024, 720), Some("64:45".parse()?));
/// assert_eq!("29.97002997".parse::<Ratio>()?.terms(), (30000, 1001));
/// # Ok::<(), cuda_video::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[doc(alias = "Fraction", alias = "AVRational")]
pub struct Ratio(NonZeroU32, NonZeroU32);

impl Ratio {
    /// 1:1, the shape of a square pixel.
    pub const ONE: Self = Self(NonZeroU32::MIN, NonZeroU32::MIN);
    /// The greatest term that other programs take, as they keep it in a signed 32-bit integer.
    pub const MAX_TERM: u32 = i32::MAX as u32;

    /// None if either term is zero, which is how files say "unknown". A term past
    /// [`MAX_TERM`](Self::MAX_TERM) is approximated.
    pub const fn new(numerator: u32, denominator: u32) -> Option<Self> {
        if numerator == 0 || denominator == 0 {
            return None;
        }
        Some(Self::nearest(numerator as u64, denominator as u64, Self::MAX_TERM))
    }

    /// `numerator / denominator` with terms of at most `most`: exact if its lowest terms fit, and else the last
    /// convergent of its continued fraction that does. The result is never below 1:`most`, nor above `most`:1.
    /// A `most` past [`MAX_TERM`](Self::MAX_TERM) counts as that.
    pub const fn nearest(mut numerator: u64, mut denominator: u64, most: u32) -> Self {
        const fn term(value: u64) -> NonZeroU32 {
            match NonZeroU32::new(value as u32) {
                Some(term) => term,
                None => NonZeroU32::MIN,
            }
        }
        let most = if most < Self::MAX_TERM { most } else { Self::MAX_TERM };
        let (mut before, mut best, most) = ((0, 1), (1, 0), most as u64);
        while let Some(whole) = numerator.checked_div(denominator) {
            // A convergent's terms are at most the ratio's own, so these cannot overflow.
            let next = (whole * best.0 + before.0, whole * best.1 + before.1);
            if next.0 > most || next.1 > most {
                break;
            }
            (before, best) = (best, next);
            (numerator, denominator) = (denominator, numerator % denominator);
        }
        match best {
            (_, 0) => Self(term(most), term(1)),
            (0, _) => Self(term(1), term(most)),
            (numerator, denominator) => Self(term(numerator), term(denominator)),
        }
    }

    /// A number as a ratio whose terms are at most a million. None unless the number is positive and finite.
    pub fn approximating(value: f64) -> Option<Self> {
        let trillionths = (value.min(1e6) * 1e12).round() as u64;
        (value > 0.0 && value.is_finite())
            .then(|| Self::nearest(trillionths, 1_000_000_000_000, 1_000_000))
    }

    /// The numerator and the denominator.
    pub const fn terms(self) -> (u32, u32) {
        (self.0.get(), self.1.get())
    }

    /// The reciprocal.
    #[must_use]
    pub const fn recip(self) -> Self {
        Self(self.1, self.0)
    }

    /// This ratio times `numerator / denominator`. A term past [`MAX_TERM`](Self::MAX_TERM) is approximated.
    #[must_use]
    pub fn scaled(self, numerator: u32, denominator: u32) -> Self {
        if numerator == denominator {
            return self;
        }
        let product = |term: NonZeroU32, factor| u64::from(term.get()) * u64::from(factor);
        Self::nearest(product(self.0, numerator), product(self.1, denominator), Self::MAX_TERM)
    }

    /// When the frame with this index begins, at this many frames a second. It is rounded down to a nanosecond.
    pub fn time_of(self, index: u64) -> Duration {
        let (frames, seconds) = self.terms();
        let nanoseconds =
            u128::from(index) * u128::from(seconds) * 1_000_000_000 / u128::from(frames);
        Duration::from_nanos(nanoseconds.try_into().unwrap_or(u64::MAX))
    }

    /// The numerator divided by the denominator.
    pub fn to_f64(self) -> f64 {
        f64::from(self.0.get()) / f64::from(self.1.get())
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.0, self.1)
    }
}

impl FromStr for Ratio {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (top, bottom) = text.split_once([':', '/']).unwrap_or((text, "1"));
        let ratio = match text.parse::<f64>().ok().filter(|_| text.contains('.')) {
            Some(number) => Self::approximating(number),
            None => top.parse().ok().zip(bottom.parse().ok()).and_then(|(a, b)| Self::new(a, b)),
        };
        ratio.ok_or_else(|| {
            Error::invalid("expected a positive number or a ratio, such as 25, 0.5 or 30000/1001")
        })
    }
}

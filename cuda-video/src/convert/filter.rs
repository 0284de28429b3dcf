//! Each resampling filter's curve and support.

use crate::program::abi::{self, Curve};
use crate::video::Filter;

/// The part of a filter that is compiled into a kernel. Filters with one profile can share a launch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Profile {
    pub(super) curve: Curve,
    /// The lobes on each side.
    pub(super) radius: u8,
}

/// How far a filter reaches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Support {
    /// Over the input's own cell, whatever the ratio.
    Point,
    /// As far as the input's cell and the output's overlap.
    Cells,
    /// Over the filter's lobes, each as wide as the input's cell or the output's, whichever is wider.
    Lobes,
}

#[derive(Clone, Copy)]
pub(super) struct Descriptor {
    pub(super) profile: Profile,
    pub(super) support: Support,
}

impl Descriptor {
    pub(super) fn of(filter: Filter) -> Self {
        let (curve, radius, support) = match filter {
            Filter::Nearest => (abi::Curve_TRAPEZOID, 1, Support::Point),
            Filter::Area => (abi::Curve_TRAPEZOID, 1, Support::Cells),
            Filter::Bilinear => (abi::Curve_TRAPEZOID, 1, Support::Lobes),
            Filter::Bicubic => (abi::Curve_CATMULL_ROM, 2, Support::Lobes),
            Filter::Lanczos => (abi::Curve_LANCZOS, 3, Support::Lobes),
        };
        Self { profile: Profile { curve, radius }, support }
    }
}

impl Profile {
    /// Whether the curve's values are whole numbers at whole distances.
    pub(super) fn is_whole(self) -> bool {
        self.curve == abi::Curve_TRAPEZOID
    }
}

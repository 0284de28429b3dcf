//! Which frames of a video make a clip.

use fastrand::Rng;

/// Which frames a [`Loader`](super::Loader) takes from each video.
///
/// A video that is too short repeats frames: with a stride its last, and otherwise all of them evenly.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clips {
    /// The frames in a clip.
    pub frames: usize,
    /// The step from one frame to the next. With `None`, the video is cut into `frames` equal parts, and each gives one
    /// frame.
    pub stride: Option<usize>,
    /// Whether the clip, or each part's frame, lies anywhere at random. Otherwise it is in the middle.
    pub random: bool,
}

impl Clips {
    /// The indices of the clip's frames, in a video of `len` frames.
    pub(super) fn indices(self, len: usize, random: &mut Rng) -> Vec<usize> {
        let mut one_of = |count: usize| {
            if self.random { random.u64(..count as u64) as usize } else { count / 2 }
        };
        let steps = 0..self.frames;
        let Some(stride) = self.stride else {
            let edge = |part: usize| (part as u64 * len as u64 / self.frames as u64) as usize;
            return steps
                .map(|part| edge(part) + one_of((edge(part + 1) - edge(part)).max(1)))
                .collect();
        };
        let first = one_of(len.saturating_sub(stride.saturating_mul(self.frames - 1)).max(1));
        steps.map(|step| first.saturating_add(stride.saturating_mul(step)).min(len - 1)).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_clip_is_in_the_middle_and_a_short_video_repeats() {
        let of = |stride, len| {
            Clips { frames: 4, stride, random: false }.indices(len, &mut Rng::with_seed(0))
        };
        assert_eq!(of(None, 100), [12, 37, 62, 87]);
        assert_eq!(of(None, 2), [0, 0, 1, 1]);
        assert_eq!(of(Some(2), 11), [2, 4, 6, 8]);
        assert_eq!(of(Some(2), 4), [0, 2, 3, 3]);
        assert_eq!(of(Some(usize::MAX), 4), [0, 3, 3, 3]);
    }

    #[test]
    fn random_clips_are_all_those_that_fit() {
        let random = &mut Rng::with_seed(0);
        let mut all = |stride| -> BTreeSet<_> {
            (0..200).map(|_| Clips { frames: 2, stride, random: true }.indices(4, random)).collect()
        };
        assert!(all(Some(2)).into_iter().eq([[0, 2], [1, 3]]));
        assert!(all(None).into_iter().eq([[0, 2], [0, 3], [1, 2], [1, 3]]));
    }
}

//! What can be known of a live source.

use crate::Error;
use crate::video::tag;

tag! {
    /// What a live source is doing.
    #[derive(Default)]
    SourceState, "state" {
        /// It is being opened, or waits for its first key frame.
        #[default]
        Connecting = "connecting",
        /// It gives frames.
        Playing = "playing",
        /// It has failed, and will be tried again after a pause.
        Waiting = "waiting",
        /// It will give no more, as the GPU was lost or the caller's own code panicked.
        Ended = "ended",
    }
}

/// A live source's state, and its counts since it was added.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SourceStatus {
    /// What the source is doing.
    pub state: SourceState,
    /// Why the source last failed. The error stays after the source has recovered.
    pub error: Option<Error>,
    /// How many frames were decoded, including the dropped and the damaged.
    pub decoded: u64,
    /// How many frames a newer one replaced before they were read.
    pub dropped: u64,
    /// How many frames were decoded from wrong or missing data.
    pub damaged: u64,
    /// How often the source has played again after failing.
    pub reconnected: u64,
}

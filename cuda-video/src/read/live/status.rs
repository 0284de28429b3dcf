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
    /// What it is doing.
    pub state: SourceState,
    /// Why it last failed. That stays once it has recovered.
    pub error: Option<Error>,
    /// All its frames.
    pub decoded: u64,
    /// Those that a newer one replaced before they were read.
    pub dropped: u64,
    /// Those that were made from data which was wrong or missing.
    pub damaged: u64,
    /// How often it has played again after failing.
    pub reconnected: u64,
}

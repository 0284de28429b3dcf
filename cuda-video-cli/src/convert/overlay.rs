//! `--overlay`: a picture or a clip that is drawn on the output.

use std::iter::Peekable;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use anyhow::{Context as _, Result};
use cuda_video::decode::Video;
use cuda_video::{Context, Layer, ReadOnlyFrame};

use crate::device::DeviceChoice;
use crate::files::{Input, Location, Opened, Purpose, Shots};
use crate::source::Description;

/// A file, and the output's pixel at which its corner lies.
#[derive(Clone)]
pub(super) struct Placement {
    pub(super) path: PathBuf,
    corner: (i32, i32),
}

impl FromStr for Placement {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = || {
            let (path, corner) = text.rsplit_once('@').filter(|it| !it.0.is_empty())?;
            let (x, y) = corner.split_once(',')?;
            Some(Self {
                path: path.into(),
                corner: (x.trim().parse().ok()?, y.trim().parse().ok()?),
            })
        };
        parse().ok_or("expected FILE@X,Y, such as logo.png@16,16")
    }
}

pub(super) struct Overlay {
    corner: (i32, i32),
    upcoming: Peekable<Shots>,
    current: Option<ReadOnlyFrame>,
}

impl Overlay {
    pub(super) fn open(placement: &Placement, gpu: &Context, device: DeviceChoice) -> Result<Self> {
        let (location, plain) = (Location::new(&placement.path), Description::default());
        let input = Opened::new(&location, &plain, Default::default())
            .and_then(|opened| Input::new(opened, &plain, Purpose::Play, device))
            .with_context(|| {
                format!("cannot read the overlay {location}, to which no --in- option applies")
            })?;
        anyhow::ensure!(
            !input.track().is_some_and(|track| track.has_separate_alpha),
            "the overlay {location} has its alpha in a stream of its own, which is not decoded"
        );
        let info = input.clip().info;
        Ok(Self {
            corner: placement.corner,
            upcoming: input.shots(gpu, info)?.peekable(),
            current: None,
        })
    }

    /// Goes on to the frame that is on show at `time`. After the last, that stays.
    pub(super) fn advance(&mut self, time: Duration) -> Result<()> {
        // Both the overlay's times and the input's have been rounded.
        let latest = time.saturating_add(2 * Video::ROUNDING);
        loop {
            let is_first = self.current.is_none();
            let is_early = |time_of_shot: Duration| !is_first && time_of_shot > latest;
            let Some(shot) =
                self.upcoming.next_if(|it| !it.as_ref().is_ok_and(|shot| is_early(shot.time)))
            else {
                return Ok(());
            };
            self.current = Some(shot?.frame);
        }
    }

    pub(super) fn layer(&self) -> Option<Layer<'_>> {
        self.current.as_ref().map(|frame| Layer::new(frame).at(self.corner.0, self.corner.1))
    }
}

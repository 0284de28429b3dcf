//! `cuda-video info FILE`.

use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use cuda_video::decode::{Demuxer, Track, VideoFile};
use cuda_video::{Rotation, Tags, VideoInfo};
use serde_json::{Map, Value, json};

use crate::device::DeviceChoice;
use crate::files::{Input, Kind, Location};
use crate::source::Description;

type Facts = Vec<(&'static str, Value)>;

pub(crate) fn run(
    path: &Path,
    given: &Description,
    as_json: bool,
    device: DeviceChoice,
) -> Result<()> {
    let location = Location::new(path)?;
    let facts = match location.kind {
        Kind::Compressed => of_compressed(path, given, device),
        _ => of_pixels(&location, given, device),
    };
    let facts = facts.with_context(|| format!("cannot read {location}"))?;
    let facts: Map<_, _> = facts
        .into_iter()
        .filter(|it| !it.1.is_null())
        .map(|(name, value)| (name.to_owned(), value))
        .collect();
    let mut out = io::stdout().lock();
    if as_json {
        return Ok(writeln!(out, "{:#}", Value::Object(facts))?);
    }
    for (name, value) in facts {
        let label = format!("{}:", name.replace('_', " "));
        writeln!(
            out,
            "{label:<14}{}",
            value.as_str().map_or_else(|| value.to_string(), str::to_owned)
        )?;
    }
    Ok(())
}

fn of_pixels(location: &Location, given: &Description, device: DeviceChoice) -> Result<Facts> {
    let input = Input::open(location, &given.raw, given.tags(), None, device)?;
    let clip = input.clip();
    let mut facts = of_frames(clip.info, given);
    facts.extend(of_ratios(clip.rate.map(|it| (it.0, it.1)), clip.aspect.map(|it| (it.0, it.1))));
    facts.push(("frames", json!(input.expected_frames())));
    Ok(facts)
}

/// What the container says, and then what decoding shows, where the device can.
fn of_compressed(path: &Path, given: &Description, device: DeviceChoice) -> Result<Facts> {
    given.raw.check(Kind::Compressed)?;
    let rate = given.raw.in_rate.map(|it| (it.0, it.1));
    let track @ Track { codec, width, height, rotation, flip, .. } = *Demuxer::open(path)?.track();
    let mut facts = vec![
        ("codec", json!(codec.to_string())),
        ("stored_size", json!(format!("{width}x{height}"))),
        ("rotation", json!((rotation != Rotation::None).then(|| rotation.name()))),
        ("flip", json!(flip.map(|it| it.name()))),
        ("packets", json!(track.packets)),
    ];
    match device.open().and_then(|it| Ok(VideoFile::open(&it.device.primary_context()?, path)?)) {
        Ok(file) => {
            facts.extend(of_frames(file.info(), given));
            facts.extend(of_ratios(rate.or(file.frame_rate()), file.pixel_aspect()));
        }
        Err(why) => {
            facts.extend(of_tags(given.tags().or(track.tags)));
            facts.extend(of_ratios(rate.or(track.frame_rate), track.pixel_aspect));
            facts.push(("not_decoded", json!(format!("{why:#}"))));
        }
    }
    Ok(facts)
}

fn of_frames(info: VideoInfo, given: &Description) -> Facts {
    let shape = [
        ("format", json!(info.format().name())),
        ("width", json!(info.width())),
        ("height", json!(info.height())),
    ];
    shape.into_iter().chain(of_tags(given.tags().or(info.tags()))).collect()
}

fn of_tags(tags: Tags) -> [(&'static str, Value); 6] {
    [
        ("matrix", json!(tags.matrix.map(|it| it.name()))),
        ("range", json!(tags.range.map(|it| it.name()))),
        ("siting", json!(tags.siting.map(|it| it.name()))),
        ("primaries", json!(tags.primaries.map(|it| it.name()))),
        ("transfer", json!(tags.transfer.map(|it| it.name()))),
        ("field_order", json!(tags.field_order.map(|it| it.name()))),
    ]
}

fn of_ratios(rate: Option<(u32, u32)>, aspect: Option<(u32, u32)>) -> [(&'static str, Value); 2] {
    [
        ("frame_rate", json!(rate.map(|(frames, seconds)| format!("{frames}/{seconds}")))),
        ("pixel_aspect", json!(aspect.map(|(wide, tall)| format!("{wide}:{tall}")))),
    ]
}

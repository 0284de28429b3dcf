//! `cuda-video info FILE`.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use cuda_video::decode::{Damage, Demuxer, FileOptions, Track, Video};
use cuda_video::{Ratio, Rotation, Tags, VideoInfo};
use serde_json::{Map, Value, json};

use crate::device::DeviceChoice;
use crate::files::{Contents, Input, Location, Opened, Purpose, rate};
use crate::source::Description;

type Facts = Vec<(&'static str, Value)>;

pub(crate) fn run(
    path: &Path,
    given: &Description,
    as_json: bool,
    device: DeviceChoice,
) -> Result<()> {
    let location = Location::new(path);
    let facts = Opened::new(&location, given, Default::default())
        .and_then(|opened| facts_of(opened, given, device));
    let facts = stated(facts.with_context(|| format!("cannot read {location}"))?);
    let mut out = io::stdout().lock();
    if as_json {
        return Ok(writeln!(out, "{:#}", Value::Object(facts))?);
    }
    for (name, value) in facts {
        let label = format!("{}:", name.replace('_', " "));
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let Value::Array(tracks) = value else {
            writeln!(out, "{label:<13} {}", text(&value))?;
            continue;
        };
        for track in tracks {
            let (label, default) = (format!("track {}:", track["index"]), track["default"] == true);
            let size =
                track.get("stored_size").map_or_else(String::new, |it| format!(", {}", text(it)));
            let codec = text(&track["codec"]);
            writeln!(out, "{label:<14}{codec}{size}{}", if default { ", default" } else { "" })?;
        }
    }
    Ok(())
}

fn stated(facts: Facts) -> Map<String, Value> {
    facts
        .into_iter()
        .filter(|it| !it.1.is_null())
        .map(|(name, value)| (name.to_owned(), value))
        .collect()
}

/// The facts of a clip. For compressed video, these are what the container says, and then what decoding shows, where
/// that is possible.
fn facts_of(mut opened: Opened, given: &Description, device: DeviceChoice) -> Result<Facts> {
    let (mut facts, mut track) = (Facts::new(), None);
    let length = match &mut opened.contents {
        Contents::Pixels(pixels) => {
            let (census, rate) = (pixels.survey()?, pixels.clip().rate);
            let count = census.map(|it| it.frames);
            let mut facts =
                of_length(count, count.zip(rate).map(|(count, rate)| rate.time_of(count)));
            let damage = census
                .filter(|it| !it.is_sound)
                .map(|it| format!("frame {} is not whole", it.frames + 1));
            facts.push(("damage", json!(damage)));
            facts
        }
        Contents::Compressed(_, demuxer) => of_index(demuxer, given.raw.in_rate),
    };
    if let Contents::Compressed(_, demuxer) = &opened.contents {
        let list = |track: &Track| {
            let facts = [("index", json!(track.index)), ("default", json!(track.is_default))];
            Value::Object(stated(facts.into_iter().chain(of_track(track)).collect()))
        };
        facts.push(("tracks", demuxer.tracks().iter().map(list).collect()));
        facts.push(("track", json!(demuxer.track().index)));
        facts.extend(of_track(track.insert(*demuxer.track())));
    }
    match (Input::new(opened, given, Purpose::Convert, device), track) {
        (Ok(input), _) => {
            facts.push(("decoder", json!(input.backend().map(|it| it.name()))));
            facts.extend(of_frames(input.clip().info, given));
            facts.push(of_rate(input.mean_rate()));
        }
        (Err(why), Some(track)) => {
            let pixel_aspect = rate::stated(track.pixel_aspect);
            facts.extend(of_tags(given.tags().or(Tags { pixel_aspect, ..track.tags })));
            facts.push(of_rate(given.raw.in_rate.or(rate::stated(track.frame_rate))));
            facts.push(("not_decoded", json!(format!("{why:#}"))));
        }
        (Err(error), None) => return Err(error),
    }
    facts.extend(length);
    Ok(facts)
}

/// The length, frame rate and damage that indexing the file shows, which needs no GPU. For a file that is cut off, this
/// counts the frames that are there.
fn of_index(demuxer: &Demuxer, rate: Option<Ratio>) -> Facts {
    let index = |damage| Video::new(demuxer, FileOptions { damage, ..Default::default() });
    let (video, fault) = match index(Damage::Fail) {
        Ok(video) => (Some(video), None),
        Err(fault) => (index(Damage::Skip).ok(), Some(fault.to_string())),
    };
    let Some(video) = video else { return vec![("not_indexed", json!(fault))] };
    let count = video.len() as u64;
    let mut facts =
        of_length(Some(count), Some(rate.map_or(video.duration(), |rate| rate.time_of(count))));
    facts.push(("damage", json!(fault)));
    facts.push(of_rate(rate.is_none().then(|| video.frame_rate())));
    facts
}

/// The count of frames, and the duration in seconds.
fn of_length(frames: Option<u64>, duration: Option<Duration>) -> Facts {
    vec![
        ("frames", json!(frames)),
        ("duration", json!(duration.map(|it| (it.as_secs_f64() * 1e6).round() / 1e6))),
    ]
}

fn of_track(&Track { codec, width, height, crop, rotation, flip, packets, .. }: &Track) -> Facts {
    vec![
        ("codec", json!(codec.to_string())),
        ("stored_size", json!((width > 0).then(|| format!("{width}x{height}")))),
        ("crop", json!(crop.map(|it| it.to_string()))),
        ("rotation", json!((rotation != Rotation::None).then(|| rotation.name()))),
        ("flip", json!(flip.map(|it| it.name()))),
        ("packets", json!(packets)),
    ]
}

fn of_frames(info: VideoInfo, given: &Description) -> Facts {
    let shape = [
        ("format", json!(info.format().name())),
        ("width", json!(info.width())),
        ("height", json!(info.height())),
    ];
    shape.into_iter().chain(of_tags(given.tags().or(info.tags()))).collect()
}

fn of_tags(tags: Tags) -> [(&'static str, Value); 9] {
    [
        ("matrix", json!(tags.matrix.map(|it| it.name()))),
        ("range", json!(tags.range.map(|it| it.name()))),
        ("siting", json!(tags.siting.map(|it| it.name()))),
        ("primaries", json!(tags.primaries.map(|it| it.name()))),
        ("transfer", json!(tags.transfer.map(|it| it.name()))),
        ("field_order", json!(tags.field_order.map(|it| it.name()))),
        ("pixel_aspect", json!(tags.pixel_aspect.map(|it| it.to_string()))),
        ("mastering_peak", json!(tags.mastering_peak)),
        ("max_cll", json!(tags.max_cll)),
    ]
}

fn of_rate(rate: Option<Ratio>) -> (&'static str, Value) {
    (
        "frame_rate",
        json!(rate.map(Ratio::terms).map(|(frames, seconds)| format!("{frames}/{seconds}"))),
    )
}

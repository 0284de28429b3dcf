use super::*;
use crate::decode::{Codec, Demuxer, Input, Recipe};
use crate::read::Damage;
use crate::read::decoding::Source;
use crate::read::splitter::Buffered;

const ENGINES: usize = 7;

fn full_hd() -> Footprint {
    Footprint {
        codec: Codec::Vp9,
        sampling: Default::default(),
        width: 1920,
        height: 1080,
        is_live: false,
    }
}

/// A schedule whose queue has `runs` runs, each of `frames` frames.
fn schedule_of(runs: u64, frames: usize) -> Schedule {
    let ivf = [&b"DKIF\0\0\x20\0VP90"[..], &[1; 20]].concat();
    let recipe = Recipe::for_track(
        &Demuxer::new(Input::bytes(ivf), None).unwrap(),
        Default::default(),
        None,
    );
    let source = Source { recipe: recipe.unwrap(), footprint: full_hd(), damage: Damage::Fail };
    let (mut schedule, mailbox) = (Schedule::new(ENGINES, 16, 0), Arc::new(Mailbox::new(0)));
    let task = || Task::new(source.clone(), Buffered::default(), frames, frames);
    schedule.enqueue(
        (0..runs).map(|id| Queued { task: task(), id, mailbox: Arc::clone(&mailbox) }).collect(),
    );
    schedule
}

/// How many decoders are made while no run ends.
fn decoders_for(runs: u64, frames: usize, budget: u64) -> usize {
    let (mut schedule, mut count) = (schedule_of(runs, frames), 0);
    while let Some((_, mut slot)) = schedule.assign(budget) {
        assert!(slot.is_new && schedule.assign(budget).is_none(), "they are made one at a time");
        schedule.note_made(&mut slot);
        count += 1;
    }
    count
}

#[test]
fn a_short_job_gets_one_decoder_and_a_long_one_two_for_each_engine() {
    assert_eq!(decoders_for(3, 5, u64::MAX), 1);
    assert_eq!(decoders_for(100, 60, u64::MAX), 2 * ENGINES);
}

#[test]
fn the_last_runs_start_with_the_others() {
    assert_eq!(decoders_for(15, 250, u64::MAX), 15);
    assert_eq!(decoders_for(3 * ENGINES as u64 + 1, 250, u64::MAX), 2 * ENGINES);
}

#[test]
fn decoders_stay_within_the_budget_but_there_is_always_one() {
    assert_eq!(decoders_for(100, 60, 3 * bytes_for(full_hd())), 3);
    assert_eq!(decoders_for(100, 60, 0), 1);
}

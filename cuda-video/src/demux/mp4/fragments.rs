//! Fragmented files, where each `moof` box indexes the samples that follow it.

use std::collections::{BTreeMap, VecDeque};

use mp4_atom::{Tfdt, Tfhd, Trex, Trun};

use super::Sample;
use super::boxes::Span;
use crate::demux::{Parsed, Reader};

/// The limit on a fragment's samples, as a few bytes can announce billions.
const MOST_SAMPLES: usize = 1 << 20;
/// `sample_is_non_sync_sample`, in a sample's flags.
const NOT_KEY: u32 = 1 << 16;

pub(super) struct Fragments {
    track: u32,
    defaults: BTreeMap<u32, Trex>,
    unread: Span,
    samples: VecDeque<Sample>,
}

impl Fragments {
    pub(super) fn open(reader: &mut Reader, track: u32, mut extension: Span) -> Parsed<Self> {
        let defaults = std::iter::from_fn(|| extension.next_child::<Trex>(reader).transpose());
        let defaults = defaults.map(|it| it.map(|it| (it.track_id, it))).collect::<Parsed<_>>()?;
        Ok(Self { track, defaults, unread: Span::FILE, samples: VecDeque::new() })
    }

    /// `clock` is the next fragment's decoding time, unless the fragment states its own in a `tfdt` box.
    pub(super) fn next(&mut self, reader: &mut Reader, clock: &mut u64) -> Parsed<Option<Sample>> {
        while self.samples.is_empty() {
            let start = self.unread.start;
            match self.unread.next_box(reader)? {
                Some((kind, body)) if kind == b"moof".into() => {
                    self.index(reader, body, start, clock)?;
                    // The data's header is passed now, as a pipe cannot come back to it after the samples.
                    let mut rest = self.unread;
                    if rest.next_box(reader)?.is_some_and(|(kind, _)| kind == b"mdat".into()) {
                        self.unread = rest;
                    }
                }
                Some(_) => {}
                None => break,
            }
        }
        Ok(self.samples.pop_front())
    }

    /// Queues a fragment's samples. It walks other tracks too, since ours may start where their data ends.
    fn index(
        &mut self,
        reader: &mut Reader,
        mut fragment: Span,
        start: u64,
        clock: &mut u64,
    ) -> Parsed<()> {
        let (mut offset, mut count) = (start, 0);
        while let Some(mut part) = fragment.next_of(reader, b"traf")? {
            let header: Tfhd = part.require_child(reader)?;
            let is_ours = header.track_id == self.track;
            let defaults = self.defaults.get(&header.track_id);
            let defaults = defaults.ok_or("a fragment belongs to no track")?;
            let base = header.base_data_offset.unwrap_or(if header.default_base_is_moof {
                start
            } else {
                offset
            });
            offset = base;
            if let Some(time) = part.child::<Tfdt>(reader)?.filter(|_| is_ours) {
                *clock = time.base_media_decode_time;
            }
            while let Some(run) = part.next_child::<Trun>(reader)? {
                count += run.samples.len();
                if count > MOST_SAMPLES {
                    return Err(
                        format!("a fragment is over the limit of {MOST_SAMPLES} samples").into()
                    );
                }
                offset = run.data_offset.map_or(offset, |it| base.saturating_add_signed(it.into()));
                for entry in &run.samples {
                    let flags = entry.flags.or(header.default_sample_flags);
                    let sample = Sample {
                        is_key: flags.unwrap_or(defaults.default_sample_flags) & NOT_KEY == 0,
                        offset,
                        size: entry
                            .size
                            .or(header.default_sample_size)
                            .unwrap_or(defaults.default_sample_size),
                        description: header
                            .sample_description_index
                            .unwrap_or(defaults.default_sample_description_index),
                        ticks: i128::from(*clock) + i128::from(entry.cts.unwrap_or(0) as i32),
                        duration: entry
                            .duration
                            .or(header.default_sample_duration)
                            .unwrap_or(defaults.default_sample_duration),
                    };
                    offset = offset.saturating_add(sample.size.into());
                    if is_ours {
                        *clock = clock.saturating_add(sample.duration.into());
                        self.samples.push_back(sample);
                    }
                }
            }
        }
        Ok(())
    }
}

//! The index of samples. It has an entry for every frame, so it is read a piece at a time.

use std::collections::VecDeque;

use super::Sample;
use super::boxes::Span;
use crate::demux::{Parsed, Reader};

const PIECE_BYTES: u64 = 1 << 15;
const SHORT: &str = "its index of samples ends early";

/// The 32-bit words of a box.
struct Table {
    unread: Span,
    words: VecDeque<u32>,
}

impl Table {
    /// Skips the version, the flags and the count, which the box's size repeats.
    fn new(body: Span) -> Self {
        Self { unread: body.after(8), words: VecDeque::new() }
    }

    fn next<const N: usize>(&mut self, reader: &mut Reader) -> Parsed<Option<[u32; N]>> {
        if self.words.len() < N {
            let piece =
                Span { end: self.unread.end.min(self.unread.start + PIECE_BYTES), ..self.unread };
            self.words
                .extend(piece.bytes(reader)?.as_chunks().0.iter().copied().map(u32::from_be_bytes));
            self.unread.start = piece.end;
        }
        Ok((self.words.len() >= N).then(|| [(); N].map(|()| self.words.pop_front().unwrap_or(0))))
    }
}

/// A run-length table: each entry is a count of samples, and the value that they share.
struct Runs {
    table: Table,
    left: u32,
    value: u32,
}

impl Runs {
    fn new(body: Span) -> Self {
        Self { table: Table::new(body), left: 0, value: 0 }
    }

    /// The next sample's value. The last value repeats if the table ends early.
    fn next(&mut self, reader: &mut Reader) -> Parsed<u32> {
        while self.left == 0 {
            [self.left, self.value] = self.table.next(reader)?.unwrap_or([1, self.value]);
        }
        self.left -= 1;
        Ok(self.value)
    }
}

pub(super) struct Tables {
    pub(super) left: u32,
    /// The size of every sample, or zero if each has its own in `sizes`.
    common_size: u32,
    sizes: Table,
    durations: Runs,
    delays: Option<Runs>,
    chunks: Chunks,
    /// None if every sample is a key frame.
    keys: Option<Keys>,
    /// When the next sample is decoded.
    pub(super) clock: u64,
}

/// The numbers of the key frames, from 1.
struct Keys {
    table: Table,
    /// The last key frame's number that was read from the table.
    upcoming: u32,
    sample: u32,
}

impl Keys {
    fn next(&mut self, reader: &mut Reader) -> Parsed<bool> {
        self.sample += 1;
        while self.upcoming < self.sample {
            [self.upcoming] = self.table.next(reader)?.unwrap_or([u32::MAX]);
        }
        Ok(self.upcoming == self.sample)
    }
}

/// Samples lie end to end in chunks.
struct Chunks {
    offsets: Table,
    is_64_bit: bool,
    /// The `stsc` table. Each entry is a first chunk, then the sample count and description of each chunk from that on.
    groups: Table,
    group: [u32; 3],
    next_group: Option<[u32; 3]>,
    number: u64,
    samples_left: u32,
    offset: u64,
}

impl Tables {
    pub(super) fn open(reader: &mut Reader, tables: Span) -> Parsed<Self> {
        let sizes = tables.require(reader, b"stsz")?;
        let [common_size, left] =
            Table { unread: sizes.after(4), words: VecDeque::new() }.next(reader)?.ok_or(SHORT)?;
        let (offsets, is_64_bit) = match tables.find(reader, b"co64")? {
            Some(offsets) => (offsets, true),
            None => (tables.require(reader, b"stco")?, false),
        };
        let mut groups = Table::new(tables.require(reader, b"stsc")?);
        let next_group = groups.next(reader)?;
        Ok(Self {
            left,
            common_size,
            sizes: Table::new(sizes.after(4)),
            durations: Runs::new(tables.require(reader, b"stts")?),
            delays: tables.find(reader, b"ctts")?.map(Runs::new),
            chunks: Chunks {
                offsets: Table::new(offsets),
                is_64_bit,
                groups,
                group: [0; 3],
                next_group,
                number: 0,
                samples_left: 0,
                offset: 0,
            },
            keys: tables.find(reader, b"stss")?.map(|it| Keys {
                table: Table::new(it),
                upcoming: 0,
                sample: 0,
            }),
            clock: 0,
        })
    }

    pub(super) fn next(&mut self, reader: &mut Reader) -> Parsed<Option<Sample>> {
        let Some(left) = self.left.checked_sub(1) else { return Ok(None) };
        self.left = left;
        let [size] = match self.common_size {
            0 => self.sizes.next(reader)?.ok_or(SHORT)?,
            size => [size],
        };
        let (offset, description) = self.chunks.place(reader, size)?;
        // Writers put negative delays in boxes of either version.
        let delay = self.delays.as_mut().map_or(Ok(0), |it| it.next(reader))?.cast_signed();
        let (ticks, duration) =
            (i128::from(self.clock) + i128::from(delay), self.durations.next(reader)?);
        self.clock += u64::from(duration);
        let is_key = self.keys.as_mut().map_or(Ok(true), |it| it.next(reader))?;
        Ok(Some(Sample { offset, size, description, ticks, duration, is_key }))
    }
}

impl Chunks {
    /// The offset and the description of the next sample.
    fn place(&mut self, reader: &mut Reader, size: u32) -> Parsed<(u64, u32)> {
        while self.samples_left == 0 {
            self.number += 1;
            let [high, low] = match self.is_64_bit {
                true => self.offsets.next(reader)?,
                false => self.offsets.next(reader)?.map(|[low]| [0, low]),
            }
            .ok_or(SHORT)?;
            self.offset = u64::from(high) << 32 | u64::from(low);
            while let Some(group) = self.next_group.filter(|it| u64::from(it[0]) <= self.number) {
                (self.group, self.next_group) = (group, self.groups.next(reader)?);
            }
            self.samples_left = self.group[1];
        }
        let offset = self.offset;
        (self.offset, self.samples_left) =
            (offset.saturating_add(size.into()), self.samples_left - 1);
        Ok((offset, self.group[2]))
    }
}

//! The file as one flat run of elements, which also serves live recordings, whose segment and clusters have
//! no size.

use mkv_element::io::blocking_impl::ReadFrom;
use mkv_element::prelude::{
    Attachments, BlockGroup, Chapters, Cluster, Crc32, Cues, Ebml, Element, Header, Info, Position,
    PrevSize, SeekHead, Segment, SimpleBlock, Tags, Timestamp, TimestampScale, TrackEntry, Tracks,
    VInt64, Void,
};

use crate::demux::{CUT_OFF, Parsed, Reader};

/// The eight-byte form of an unknown size. `VInt64::is_unknown` recognises only the one-byte form.
const LONG_UNKNOWN_SIZE: u64 = (1 << 56) - 1;
const CLUSTER_ID: [u8; 4] = [0x1f, 0x43, 0xb6, 0x75];
/// An element of clusters that the standard has since dropped.
const SILENT_TRACKS: VInt64 = VInt64::from_encoded(0x5854);

/// The master elements that are entered, as they hold what we want.
const ENTERED: [VInt64; 5] = [Segment::ID, Info::ID, Tracks::ID, Cluster::ID, BlockGroup::ID];
/// The elements of a cluster that hold one number.
const NUMBERS: [VInt64; 4] = [Timestamp::ID, Position::ID, PrevSize::ID, Crc32::ID];
/// The other elements that a segment or a cluster may hold. Anything else there is damage.
const EXPECTED: [VInt64; 10] = [
    Ebml::ID,
    SeekHead::ID,
    Cues::ID,
    Attachments::ID,
    Chapters::ID,
    Tags::ID,
    Void::ID,
    TrackEntry::ID,
    SimpleBlock::ID,
    SILENT_TRACKS,
];

pub(super) struct Elements {
    pub(super) reader: Reader,
    /// Where the last element starts, with its header, and where it ends.
    start: u64,
    end: u64,
    /// Where the current segment and cluster end. Each is zero if the file does not say.
    segment_end: u64,
    cluster_end: u64,
    /// The end of the last `Info`, `Tracks` or `BlockGroup`, in which any element may stand.
    group_end: u64,
    pub(super) tick_nanoseconds: u64,
    pub(super) cluster_ticks: u64,
    /// Whether damage has been passed over.
    pub(super) has_skipped: bool,
}

impl Elements {
    pub(super) fn new(reader: Reader) -> Self {
        Self {
            reader,
            start: 0,
            end: 0,
            segment_end: 0,
            cluster_end: 0,
            group_end: 0,
            tick_nanoseconds: *TimestampScale::default(),
            cluster_ticks: 0,
            has_skipped: false,
        }
    }

    /// Moves to the body of the next element, and gives its ID.
    pub(super) fn next(&mut self) -> Parsed<Option<VInt64>> {
        loop {
            self.start = self.end;
            self.reader.go_to(self.start)?;
            let Some(&first_byte) = self.reader.peek()?.first() else {
                return if self.start < self.segment_end { Err(CUT_OFF.into()) } else { Ok(None) };
            };
            // No ID is longer than four bytes.
            if first_byte >= 0x10
                && let Some(id) = self.read_header()?
            {
                match id {
                    TimestampScale::ID => self.tick_nanoseconds = *self.body::<TimestampScale>()?,
                    Timestamp::ID => self.cluster_ticks = *self.body::<Timestamp>()?,
                    _ => {}
                }
                return Ok(Some(id));
            }
            if !self.skip_damage()? {
                return Ok(None);
            }
        }
    }

    /// Where the last element starts.
    pub(super) fn start(&self) -> u64 {
        self.start
    }

    /// Goes back to the element that starts at `start`.
    pub(super) fn resume_at(&mut self, start: u64) {
        (self.end, self.cluster_end, self.group_end) = (start, 0, 0);
    }

    /// Passes over the rest of the cluster, if its size is known.
    pub(super) fn leave_cluster(&mut self) {
        self.end = self.end.max(self.cluster_end);
    }

    /// How many bytes of the current element are unread.
    pub(super) fn bytes_left(&self) -> Parsed<u64> {
        Ok(self.end.checked_sub(self.reader.position()).ok_or("a block is too short")?)
    }

    pub(super) fn body<T: Element>(&mut self) -> Parsed<T> {
        let (left, mut body) = (self.bytes_left()?, Vec::new());
        self.reader.append(left, &mut body)?;
        Ok(T::decode_body(&mut &body[..])?)
    }

    /// Reads an element's header, and returns its ID. None means damage: no such element can be here.
    fn read_header(&mut self) -> Parsed<Option<VInt64>> {
        let Header { id, size } = match Header::read_from(&mut self.reader) {
            Err(mkv_element::Error::InvalidVInt) => return Ok(None),
            header => header?,
        };
        let body = self.reader.position();
        let end = (!size.is_unknown && *size != LONG_UNKNOWN_SIZE).then(|| body + *size);
        let is_expected = self.start < self.group_end
            || ENTERED.contains(&id)
            || EXPECTED.contains(&id)
            || NUMBERS.contains(&id) && *size <= 8;
        let overruns =
            self.start < self.cluster_end && end.is_some_and(|end| end > self.cluster_end);
        if !is_expected || overruns {
            return Ok(None);
        }
        match id {
            Segment::ID => self.segment_end = end.unwrap_or(0),
            Cluster::ID => self.cluster_end = end.unwrap_or(0),
            Info::ID | Tracks::ID | BlockGroup::ID => self.group_end = end.unwrap_or(0),
            _ => {}
        }
        self.end = if ENTERED.contains(&id) { body } else { body + *size };
        Ok(Some(id))
    }

    /// Moves to the next cluster. Returns false if the video is over, and what follows is only padding.
    fn skip_damage(&mut self) -> Parsed<bool> {
        if (1..=self.start).contains(&self.segment_end) {
            return Ok(false);
        }
        self.reader.go_to(self.start)?;
        let (mut latest, mut is_blank) = ([0; 4], true);
        while !self.reader.peek()?.is_empty() {
            let [byte] = self.reader.array()?;
            latest = [latest[1], latest[2], latest[3], byte];
            is_blank &= byte == 0;
            let found = self.reader.position().saturating_sub(4);
            if latest == CLUSTER_ID && found > self.start {
                self.resume_at(found);
                self.has_skipped = true;
                return Ok(true);
            }
        }
        if is_blank && self.segment_end == 0 {
            return Ok(false);
        }
        Err(format!("it is damaged from byte {} to its end", self.start).into())
    }
}

//! Foresees what decoding a track gives, from its headers alone: which pictures yield frames, in what order they are
//! shown, and where decoding must start for each.

use super::gate::{Gate, Verdict};
use super::headers::{Picture, Rising, Sampling, Scanner, Sequence, Start};
use super::{Codec, Demuxer, Packet, PictureId, Track};

/// Takes a track's packets in order.
pub(crate) struct Survey {
    pub(super) scanner: Scanner,
    may_reorder: bool,
    footprint: Footprint,
    /// The same gate as that of a decoder which is sent every packet.
    gate: Gate<Option<Sighting>>,
    /// A gate that opens only where starting gives the same pixels as decoding through. Its serials are packets'
    /// numbers.
    exact_gate: Gate<()>,
    /// The packet at which `gate` opened.
    origin: u32,
    /// Keeps the display orders that containers give rising.
    order: Rising,
}

/// A picture that is decoded into a frame.
#[derive(Clone, Copy)]
pub(crate) struct Sighting {
    pub(crate) picture: PictureId,
    /// The latest packet from which decoding gives it.
    pub(crate) key: u32,
    /// The sort key for display. Frames with equal keys are shown in decoding order.
    pub(crate) order: i64,
    /// Whether the container hides it.
    pub(crate) is_hidden: bool,
}

/// What one packet showed.
#[derive(Default)]
pub(crate) struct Findings {
    /// The pictures that are now known to yield frames. They may belong to earlier packets.
    pub(crate) sightings: Vec<Sighting>,
    /// Whether decoding can start here.
    pub(crate) is_key: bool,
    /// Whether pictures are missing before it, or a new stream starts with it.
    pub(crate) follows_break: bool,
    /// Whether neither the headers nor the container say when it is shown.
    pub(crate) is_order_unknown: bool,
    /// How many of the last frames before it are never shown.
    pub(super) discarded: u32,
    /// Whether it starts with the second field of the packet before.
    pub(crate) continues: bool,
    /// Whether it starts a gradual refresh.
    pub(super) is_gradual: bool,
}

/// The kind and the largest size of a track's pictures, by which decoders are chosen and memory is counted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Footprint {
    pub(crate) codec: Codec,
    pub(crate) sampling: Sampling,
    pub(crate) width: u32,
    pub(crate) height: u32,
    /// Whether each frame is wanted at once, for which a decoder is made differently.
    pub(crate) is_live: bool,
}

impl Footprint {
    pub(crate) fn pixels(self) -> u64 {
        u64::from(self.width) * u64::from(self.height)
    }

    /// An upper bound on the GPU memory of one frame.
    pub(crate) fn frame_bytes(self) -> u64 {
        const ROW_ALIGNMENT: u64 = 128;
        let half_samples = [2, 3, 4, 6][self.sampling.chroma_format.min(3) as usize];
        let row = u64::from(self.width).next_multiple_of(ROW_ALIGNMENT)
            * if self.sampling.depth > 8 { 2 } else { 1 };
        row.saturating_mul(u64::from(self.height).div_ceil(2) * half_samples).clamp(1, 1 << 40)
    }

    /// The smallest footprint that holds both.
    pub(crate) fn union(self, other: Self) -> Self {
        let sampling = Sampling {
            chroma_format: self.sampling.chroma_format.max(other.sampling.chroma_format),
            depth: self.sampling.depth.max(other.sampling.depth),
        };
        Self {
            sampling,
            width: self.width.max(other.width),
            height: self.height.max(other.height),
            ..self
        }
    }
}

impl Survey {
    pub(crate) fn new(demuxer: &Demuxer) -> Self {
        let &Track { codec, width, height, .. } = demuxer.track();
        let plain = Self::of_codec(codec);
        let footprint = Footprint { width, height, ..plain.footprint };
        Self { may_reorder: demuxer.may_reorder(), footprint, ..plain }
    }

    /// A survey for packets that have no container.
    pub(crate) fn of_codec(codec: Codec) -> Self {
        let scanner = Scanner::new(codec);
        let sampling = scanner.sequence().sampling;
        Self {
            scanner,
            may_reorder: true,
            footprint: Footprint { codec, sampling, width: 0, height: 0, is_live: false },
            gate: Gate::default(),
            exact_gate: Gate::default(),
            origin: 0,
            order: Rising::default(),
        }
    }

    /// The footprint of the pictures so far.
    pub(crate) fn footprint(&self) -> Footprint {
        self.footprint
    }

    /// The headers that are in force.
    pub(crate) fn stored_headers(&self) -> impl Iterator<Item = &u8> {
        self.scanner.stored_headers()
    }

    /// Reads the next packet, whose `number` must be set. A `listed_order` stands in for the headers' order.
    pub(crate) fn scan(
        &mut self,
        packet: &Packet<'_>,
        listed_order: Option<i64>,
        findings: &mut Findings,
    ) {
        findings.clear();
        let parts = self.scanner.split(packet.data);
        findings.follows_break = packet.follows_loss || parts.is_none();
        let mut part = 0;
        for data in parts.into_iter().flatten() {
            let Some(mut picture) = self.scanner.scan(data, packet.is_key) else { continue };
            let Sequence { visible, largest, sampling, .. } = self.scanner.sequence();
            let (width, height) =
                largest.or(visible.map(|it| (it.width, it.height))).unwrap_or_default();
            self.footprint =
                self.footprint.union(Footprint { sampling, width, height, ..self.footprint });
            if let Some(order) = listed_order {
                (picture.order, picture.display_order) = (order, Some(order));
            }
            findings.continues |=
                part == 0 && picture.is_field && picture.yields_frame == Some(false);
            self.add(packet, part, &picture, findings);
            part += u32::from(picture.yields_frame != Some(false));
        }
    }

    /// As [`scan`](Self::scan), for a packet that is not read. It is taken to hold one picture, which is no key frame.
    pub(super) fn assume(&mut self, packet: &Packet<'_>, order: i64, findings: &mut Findings) {
        findings.clear();
        self.add(
            packet,
            0,
            &Picture { order, display_order: Some(order), ..Picture::PLAIN },
            findings,
        );
    }

    fn add(&mut self, packet: &Packet<'_>, part: u32, picture: &Picture, findings: &mut Findings) {
        if let Some(unshown) = picture.restart.filter(|_| self.gate.is_open()) {
            (self.gate, self.exact_gate) = Default::default();
            (findings.discarded, findings.follows_break) = (unshown, true);
        }
        let (was_open, order) = (self.gate.is_open(), self.order_of(packet, picture, findings));
        // Whatever is shown before a key frame is taken to need the one before, unless the headers deny it.
        let start = match picture.start {
            _ if (!picture.is_exact_start || packet.is_key_doubtful) && was_open => Start::No,
            Start::Clean if picture.display_order.is_none() && self.may_reorder => {
                Start::Recovery(0)
            }
            start => start,
        };
        let verdict =
            self.exact_gate.judge(&Picture { start, order, ..*picture }, packet.number.into());
        findings.is_key |= start != Start::No;
        findings.is_gradual |= matches!(start, Start::Recovery(1..));
        findings.follows_break |= picture.lacks_reference && was_open;
        if !was_open {
            self.origin = packet.number;
        }
        let key =
            if let Verdict::Complete { since } = verdict { since as u32 } else { self.origin };
        let (id, is_hidden) = (PictureId { packet: packet.number, part }, packet.is_hidden);
        let is_decoded =
            picture.yields_frame != Some(false) && !(is_hidden && picture.is_disposable());
        let sighting = is_decoded.then_some(Sighting { picture: id, key, order, is_hidden });
        let accept = |_, _, sighting| findings.sightings.extend(sighting);
        self.gate.admit(self.footprint.codec, picture, (packet.number.into(), sighting), accept);
    }

    fn order_of(&mut self, packet: &Packet<'_>, picture: &Picture, findings: &mut Findings) -> i64 {
        let order = match picture.display_order {
            Some(order) => order,
            None if !self.may_reorder => 0,
            // H.264's other pictures have orders that are not comparable with times.
            None if self.footprint.codec == Codec::H264
                || (packet.timestamp.is_none() && !packet.is_hidden) =>
            {
                findings.is_order_unknown = true;
                0
            }
            None => {
                packet.timestamp.map_or(0, |time| time.as_nanos().try_into().unwrap_or(i64::MAX))
            }
        };
        self.order.next(order, picture.start != Start::No)
    }
}

impl Findings {
    fn clear(&mut self) {
        self.sightings.clear();
        *self = Self { sightings: std::mem::take(&mut self.sightings), ..Self::default() };
    }
}

//! Copies and fills on the device.

use super::{DevicePlane, Frame, FrameMut, FrameRef, queue_for, submit};
use crate::driver::{Queue, Rows};
use crate::video::CodeMatrix;
use crate::{Error, Format, Result, Stream, VideoInfo};

impl FrameMut<'_> {
    /// Copies the pixels of `source`, which has the same format and size, and takes its tags and timestamp.
    ///
    /// The source may be in another context or on another device, with or without peer access. The
    /// stream is in this frame's context.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the formats or sizes differ, or if this frame was
    /// given a tag that the source does not share, since that needs a conversion.
    pub fn copy_from<'b>(
        &mut self,
        stream: &Stream,
        source: impl Into<FrameRef<'b>>,
    ) -> Result<()> {
        let (source, declared) = (source.into(), self.description.declared);
        if !declared.same_shape(&source.info()) {
            return Err(Error::invalid(format!(
                "cannot copy {} to {declared}; convert it",
                source.info()
            )));
        }
        let info = declared.copied_from(source.info())?;
        let (queue, home) = (queue_for(stream, [self.storage])?, source.storage.context());
        let foreign = (home != stream.context()).then_some(home);
        if let Some(home) = foreign {
            stream.context().driver().require_same(home.driver(), "source")?;
            source.storage.flush_unaided()?;
        }
        submit(&queue, [source.tracked(), self.tracked()].into_iter(), || {
            // SAFETY: `submit` orders the copy and keeps both frames' memory valid for it.
            source.storage.planes().zip(self.storage.planes()).try_for_each(|(from, to)| unsafe {
                match foreign {
                    Some(home) => {
                        queue.copy_from_peer(home, from.rows(), to.rows(), to.row_bytes, to.rows)
                    }
                    None => queue.copy(from.rows(), to.rows(), to.row_bytes, to.rows),
                }
            })
        })?;
        self.description.inherit(info, &source);
        Ok(())
    }

    /// Sets every pixel to an 8-bit R, G, B, A colour, in the frame's own matrix and range.
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn fill(&mut self, stream: &Stream, colour: [u8; 4]) -> Result<()> {
        let info = self.info().guessed();
        let groups = groups_of(colour, &info);
        let queue = queue_for(stream, [self.storage])?;
        submit(&queue, [self.tracked()].into_iter(), || {
            // SAFETY: `submit` orders the work and keeps the memory valid for it.
            self.storage.planes().zip(&groups).try_for_each(|(plane, group)| unsafe {
                repeat(&queue, group, plane)?;
                match info.format() {
                    Format::V210 => clear_past(info.width(), &queue, group, plane),
                    _ => Ok(()),
                }
            })
        })
    }
}

/// The bytes that each plane repeats in a frame of one colour.
fn groups_of(colour: [u8; 4], info: &VideoInfo) -> Vec<Vec<u8>> {
    let format = info.format();
    if format == Format::V210 {
        let [y, cb, cr, _] =
            CodeMatrix::codes_of(colour, info).map(|it| (it.round_ties_even() as u32).min(1023));
        let words = [[cb, y, cr], [y, cb, y], [cr, y, cb], [y, cr, y]];
        return vec![
            words.iter().flat_map(|[a, b, c]| (a | b << 10 | c << 20).to_le_bytes()).collect(),
        ];
    }
    let mut groups: Vec<_> =
        (0..format.planes().len()).map(|plane| vec![0; format.group_bytes(plane)]).collect();
    for (code, channel) in CodeMatrix::codes_of(colour, info).into_iter().zip(format.channels()) {
        let bits = match (format.is_float(), channel.depth) {
            (true, 16) => half_bits(code),
            (true, _) => (code as f32).to_bits(),
            (false, depth) => {
                (code.round_ties_even() as u32).min((1 << depth) - 1) << channel.shift
            }
        };
        for sample in groups[channel.plane][channel.offset..].chunks_mut(channel.step) {
            let bits = if format.is_big_endian() { bits.swap_bytes() } else { bits };
            let bytes = bits.to_le_bytes().into_iter().take(format.sample_bytes());
            sample.iter_mut().zip(bytes).for_each(|(stored, byte)| *stored |= byte);
        }
    }
    groups
}

/// The bits of the half-precision float nearest to `value`, which is zero or from 1/255 to 1.
fn half_bits(value: f64) -> u32 {
    const LOST_BITS: u32 = 52 - 10;
    const BIASES: u64 = (1023 - 15) << 10;
    // No multiple of 1/255 is halfway between two half floats, so there are no ties to break.
    ((value.to_bits() + (1 << (LOST_BITS - 1))) >> LOST_BITS).saturating_sub(BIASES) as u32
}

/// Fills `plane` with copies of `pixel`. The driver can repeat no pattern of three bytes, or of more than four. So the
/// first row is filled a byte of the pixel at a time, and the rows that are done are then doubled.
///
/// # Safety
///
/// As for [`Queue::fill_rows`].
unsafe fn repeat(queue: &Queue<'_>, pixel: &[u8], plane: DevicePlane) -> Result<()> {
    let from = |bytes: usize, pitch| Rows { address: plane.address + bytes as u64, pitch };
    // SAFETY: by this function's contract. All of it is inside the plane, and no copy overlaps itself.
    unsafe {
        if pixel.iter().all(|&byte| byte == pixel[0]) {
            return queue.fill_rows(plane.rows(), pixel[0], plane.row_bytes, plane.rows);
        }
        for (place, &byte) in pixel.iter().enumerate() {
            queue.fill_rows(from(place, pixel.len()), byte, 1, plane.row_bytes / pixel.len())?;
        }
        let mut doublings = (0..).map(|power| 1 << power).take_while(|&done| done < plane.rows);
        doublings.try_for_each(|done| {
            queue.copy(
                plane.rows(),
                from(done * plane.pitch, plane.pitch),
                plane.row_bytes,
                done.min(plane.rows - done),
            )
        })
    }
}

/// Zeroes what follows the last pair of pixels in rows of v210 that repeat `group`.
///
/// # Safety
///
/// As for [`Queue::fill_rows`].
unsafe fn clear_past(
    width: u32,
    queue: &Queue<'_>,
    group: &[u8],
    plane: DevicePlane,
) -> Result<()> {
    let samples = 2 * width.next_multiple_of(2) as usize;
    let bit = samples / 3 * 32 + samples % 3 * 10;
    let (byte, kept) = (bit / 8, group[bit / 8 % group.len()] & ((1 << (bit % 8)) - 1));
    let runs = [(0, plane.row_bytes - byte), (kept, usize::from(kept != 0))];
    let start = Rows { address: plane.address + byte as u64, pitch: plane.pitch };
    // SAFETY: by this function's contract. Both runs lie in the rows.
    runs.into_iter()
        .filter(|run| run.1 > 0)
        .try_for_each(|(value, len)| unsafe { queue.fill_rows(start, value, len, plane.rows) })
}

impl Frame {
    /// Copies `source`: see [`FrameMut::copy_from`].
    ///
    /// # Errors
    ///
    /// As [`FrameMut::copy_from`].
    pub fn copy_from<'a>(
        &mut self,
        stream: &Stream,
        source: impl Into<FrameRef<'a>>,
    ) -> Result<()> {
        self.view_mut().copy_from(stream, source)
    }

    /// Sets every pixel to a colour: see [`FrameMut::fill`].
    ///
    /// # Errors
    ///
    /// Only [the driver's](crate#errors).
    pub fn fill(&mut self, stream: &Stream, colour: [u8; 4]) -> Result<()> {
        self.view_mut().fill(stream, colour)
    }
}

#[cfg(test)]
#[test]
fn every_8_bit_value_is_rounded_to_the_nearest_half() {
    for value in (0..=255).map(|code| f64::from(code) / 255.0) {
        assert_eq!(half_bits(value), u32::from(half::f16::from_f64(value).to_bits()));
    }
}

//! The two records that say how bright HDR is. Streams and MP4 lay them out alike, but for the unit.

/// The units of a mastering display's luminance, in nits: SMPTE ST 2086's, and that of AV1 and VP9.
pub(crate) const ST_2086_UNIT: f64 = 0.0001;
pub(crate) const AOM_UNIT: f64 = 1.0 / 256.0;

/// The mastering display's peak, in nits. In the record it follows the x and y of three primaries and of white, in two
/// bytes each.
pub(crate) fn mastering_peak(record: &[u8], unit: f64) -> Option<f64> {
    Some(f64::from(u32::from_be_bytes(*record.get(16..)?.first_chunk()?)) * unit)
}

/// MaxCLL in nits, from a record of the content's light levels.
pub(crate) fn max_cll(record: &[u8]) -> Option<f64> {
    Some(u16::from_be_bytes(*record.first_chunk()?).into())
}

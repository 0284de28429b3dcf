//! The header of a NumPy array of pictures. It has a fixed length, so that the number of pictures can be
//! filled in after the last.

use cuda_video::VideoInfo;

const BYTES: usize = 128;
const START: &[u8] = b"\x93NUMPY\x01\x00";

/// `picture` is that of a tensor.
pub(super) fn header(picture: VideoInfo, count: u64) -> Vec<u8> {
    let (format, width, height) = (picture.format(), picture.width(), picture.height());
    let kind = if format.is_float() { "<f" } else { "|u" };
    let [a, b, c] =
        if format.planes().len() == 1 { [height, width, 3] } else { [3, height, width] };
    let text = format!(
        "{{'descr': '{kind}{}', 'fortran_order': False, 'shape': ({count}, {a}, {b}, {c}), }}",
        format.sample_bytes()
    );
    let len = BYTES - START.len() - size_of::<u16>();
    [START, &(len as u16).to_le_bytes(), format!("{text:0$}\n", len - 1).as_bytes()].concat()
}

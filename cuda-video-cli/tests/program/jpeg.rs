//! JPEG, as an input and an output. `ffmpeg::` compares it with another codec's.

use crate::support::{Folder, decode_png, y4m};

/// 24×16, in six flat blocks, which JPEG holds exactly: 10, 20, 30 above 40, 50, 60.
fn blocks(folder: &Folder) -> Vec<u8> {
    let greys: Vec<_> =
        (0..24 * 16).map(|i| (10 + i % 24 / 8 * 10 + i / 24 / 8 * 30) as u8).collect();
    folder.write("in.y4m", y4m("W24 H16 Cmono", &[&greys]));
    folder.succeed("convert in.y4m blocks.jpg --quality 100");
    folder.read("blocks.jpg")
}

/// `input` is the picture, `turned.bin`, or Motion JPEG of it, `stream.bin`. The results go by the Exif standard's table
/// of which sides the first row and the first column are on.
pub(crate) fn check_orientations(input: &str) {
    let folder = Folder::for_files();
    let plain = blocks(&folder);
    let corners = [[10, 30], [30, 10], [60, 40], [40, 60], [10, 40], [40, 10], [60, 30], [30, 60]];
    for (code, top_corners) in (1..).zip(corners) {
        let exif = [
            &b"\xff\xe1\0\x22Exif\0\0MM\0\x2a\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"[..],
            &[code],
            &[0; 6],
        ]
        .concat();
        folder.write("turned.bin", [&plain[..2], &exif, &[0; 5], &plain[2..]].concat());
        folder.write("stream.bin", [&plain[..2], &exif, &plain[2..]].concat().repeat(2));
        folder.succeed(&format!("convert {input} out.png --frames 1 --format gray8"));
        let (header, pixels) = decode_png(&folder.read("out.png"));
        assert_eq!(header.width, if code < 5 { 24 } else { 16 });
        assert_eq!([pixels[0], pixels[header.width as usize - 1]], top_corners, "{code}");
    }
}

#[test]
fn each_orientation_is_put_upright() {
    check_orientations("turned.bin");
}

/// BT.709's 75% red, in limited range.
#[test]
fn video_is_written_in_jpegs_own_matrix_and_range() {
    let folder = Folder::new();
    let frame = crate::support::flat_i420(16 * 16, [51, 109, 212]);
    folder.write("in.y4m", y4m("W16 H16 A1:1 XC=,,1,", &[&frame, &frame]));
    folder.succeed("convert in.y4m %d.jpg --quality 100");
    folder.succeed("convert %d.jpg out.rgb --format rgb");
    let pixels = folder.read("out.rgb");
    assert_eq!(pixels.len(), 2 * 3 * 16 * 16);
    assert!(
        pixels.iter().zip([191, 0, 0].iter().cycle()).all(|(a, b)| a.abs_diff(*b) <= 2),
        "{:?}",
        &pixels[..3]
    );
}

#[test]
fn what_jpeg_cannot_hold_or_a_damaged_one_is_refused() {
    let folder = Folder::for_files();
    let whole = blocks(&folder);
    folder.write("cut.jpg", &whole[..whole.len() - 6]);
    folder.refuse("convert cut.jpg out.png", "cut off");
    folder.refuse("convert in.y4m out.jpg --range limited", "JPEG is always BT.601");
    folder.refuse("convert in.y4m out.jpg --format rgba", "JPEG cannot hold RGBA");
    folder.refuse("convert in.y4m out.png --quality 50", "for .jpg files");
}

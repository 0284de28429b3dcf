//! PNG as an input.

use png::BitDepth::{Eight, Sixteen, Two};
use png::ColorType::{Grayscale, GrayscaleAlpha, Indexed, Rgb, Rgba};
use png::{BitDepth, ColorType, Encoder};

use crate::support::{Folder, decode_png, first_line};

/// One row.
fn picture(width: u32, colour: ColorType, depth: BitDepth, row: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes, width, 1);
    encoder.set_color(colour);
    encoder.set_depth(depth);
    if colour == Indexed {
        encoder.set_palette(&[1, 2, 3, 4, 5, 6]);
    }
    encoder.write_header().unwrap().write_image_data(row).unwrap();
    bytes
}

#[test]
fn every_kind_of_picture_keeps_its_samples() {
    let folder = Folder::for_files();
    for (colour, depth, row, raw) in [
        (Rgb, Eight, &[1, 2, 3][..], &[1, 2, 3][..]),
        (Rgba, Eight, &[1, 2, 3, 4], &[1, 2, 3, 4]),
        (Grayscale, Two, &[0x40], &[85]),
        (GrayscaleAlpha, Eight, &[7, 9], &[7, 7, 7, 9]),
        (Indexed, Eight, &[1], &[4, 5, 6]),
        (Grayscale, Sixteen, &[1, 2], &[2, 1]),
        (Rgb, Sixteen, &[1, 2, 3, 4, 5, 6], &[4, 3, 6, 5, 2, 1]),
        (GrayscaleAlpha, Sixteen, &[1, 2, 3, 4], &[2, 1, 2, 1, 2, 1, 4, 3]),
    ] {
        folder.write("in.png", picture(1, colour, depth, row));
        folder.succeed("convert in.png out.raw");
        assert_eq!(folder.read("out.raw"), raw, "{colour:?} {depth:?}");
        if raw.len() == row.len() && depth != Two {
            folder.succeed("convert in.png out.png");
            assert_eq!(decode_png(&folder.read("out.png")).1, row);
        }
    }
}

#[test]
fn tags_and_the_pixels_shape_come_back() {
    let folder = Folder::for_files();
    folder.write("in.png", picture(1, Rgb, Eight, &[0; 3]));
    folder.succeed("convert in.png wide.png --size 1x2 --in-primaries p3 --in-transfer srgb");
    folder.succeed("convert wide.png out.y4m --in-rate 30");
    assert_eq!(
        first_line(&folder.read("out.y4m")),
        "YUV4MPEG2 W1 H2 F30:1 Ip A2:1 C444 XCOLORRANGE=LIMITED XC=12,13,6,0"
    );
}

#[test]
fn a_sequence_is_a_clip_until_a_picture_does_not_fit() {
    let folder = Folder::for_files();
    for number in 1..=3 {
        folder.write(&format!("in-0{number}.png"), picture(1, Grayscale, Eight, &[number]));
    }
    folder.succeed("convert in-%02d.png out.raw");
    assert_eq!(folder.read("out.raw"), [1, 2, 3]);

    let whole = picture(2, Grayscale, Eight, &[0; 2]);
    folder.write("in-04.png", &whole);
    folder.refuse("convert in-%02d.png out.raw", "in-04.png: its size or format differs");
    folder.succeed("convert in-%02d.png out.raw --frames 2");
    assert_eq!(folder.read("out.raw"), [1, 2]);
    folder.write("cut.png", &whole[..whole.len() - 20]);
    folder.refuse("convert cut.png out.raw", "cannot read cut.png");
    folder.refuse("convert no-%d.png out.raw", "no-1.png");
}

#[test]
fn a_damaged_palette_is_refused() {
    let (folder, mut bytes) = (Folder::for_files(), Vec::new());
    let mut encoder = Encoder::new(&mut bytes, 1, 1);
    encoder.set_color(Indexed);
    encoder.set_palette(&[1, 2, 3, 4]);
    encoder.write_header().unwrap().write_image_data(&[0]).unwrap();
    folder.write("in.png", bytes);
    folder.refuse("convert in.png out.raw", "palette is damaged");
}

#[test]
fn threads_keep_a_sequences_order_and_a_bad_picture_that_is_not_wanted_does_no_harm() {
    let folder = Folder::for_files();
    (1..=40).for_each(|number| {
        folder.write(&format!("in-{number}.png"), picture(1, Grayscale, Eight, &[number]))
    });
    folder.succeed("convert in-%01d.png out-%01d.png");
    (1..=40).for_each(|number| {
        assert_eq!(decode_png(&folder.read(&format!("out-{number}.png"))).1, [number])
    });

    folder.write("in-30.png", "not a picture");
    folder.succeed("convert in-%01d.png some.raw --every 7");
    assert_eq!(folder.read("some.raw"), [1, 8, 15, 22, 29, 36]);
    folder.succeed("convert in-%01d.png some.raw --frames 29");
    assert_eq!(folder.read("some.raw"), Vec::from_iter(1..=29));
    folder.refuse("convert in-%01d.png some.raw", "in-30.png");
}

#[test]
fn a_failed_picture_ends_the_run_while_its_pipe_is_silent() {
    use std::io::Write;
    use std::process::Stdio;

    let folder = Folder::for_files();
    std::fs::create_dir(folder.path("1.png")).unwrap();
    let mut child = folder
        .command("convert - %01d.png")
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut pipe = child.stdin.take().unwrap();
    pipe.write_all(&crate::support::y4m("W64 H64 Cmono", &[&[0; 4096]])).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

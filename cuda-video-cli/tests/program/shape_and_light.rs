//! Pixels that are not square, HDR's peak, and names that imply a range.

use crate::support::{Folder, decode_png, first_line, y4m};

#[test]
fn pictures_and_fits_go_by_the_pixels_shape() {
    let folder = Folder::new();
    folder.write("in.y4m", y4m("W20 H16 A64:45 Cmono", &[&[255; 320]]));
    folder.succeed("convert in.y4m out.png");
    let header = decode_png(&folder.read("out.png")).0;
    assert_eq!((header.width, header.height, header.pixel_dims.is_none()), (28, 16, true));

    folder.succeed("convert in.y4m out.y4m --size 32x32 --fit contain");
    let written = folder.read("out.y4m");
    assert!(first_line(&written).contains(" A1:1 "));
    assert_eq!(written.iter().filter(|&&it| it == 255).count(), 32 * 18);
    folder.succeed("convert in.y4m out.y4m --fit contain");
    assert!(first_line(&folder.read("out.y4m")).contains(" A64:45 "));
}

/// The codes are 1,000, 2,000 and 4,000 nits.
#[test]
fn a_given_peak_is_kept_in_y4m_and_mapped_to_white() {
    let folder = Folder::new();
    let codes: Vec<_> = [770u16, 846, 924].into_iter().flat_map(u16::to_le_bytes).collect();
    folder.write("in.y4m", y4m("W3 H1 Cmono10 XC=9,16,9,", &[&codes]));
    folder.succeed("convert in.y4m mastered.y4m --in-peak 4000");
    assert!(first_line(&folder.read("mastered.y4m")).ends_with(" XL=4000"));
    let greys = |input| {
        folder.succeed(&format!("convert {input} out.png --format gray"));
        decode_png(&folder.read("out.png")).1
    };
    assert!(matches!(greys("mastered.y4m")[..], [a, b, 255] if a < b && b < 255));
    assert_eq!([greys("in.y4m"), greys("mastered.y4m --in-peak 1000")], [[255; 3]; 2]);
    folder.refuse("convert in.y4m out.png --in-peak 0", "from 50 to 10000");
}

#[test]
fn yuvj_is_full_range_both_ways() {
    let folder = Folder::new();
    folder.write("in.yuv", [255, 128, 128]);
    folder.succeed("convert in.yuv limited.yuv --in-format yuvj444p --in-size 1x1 --range limited");
    assert_eq!(folder.read("limited.yuv"), [235, 128, 128]);
    folder.succeed(
        "convert limited.yuv full.yuv --in-format yuv444p --in-size 1x1 --format yuvj444p",
    );
    assert_eq!(folder.read("full.yuv"), [255, 128, 128]);
}

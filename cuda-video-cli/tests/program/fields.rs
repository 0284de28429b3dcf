//! Interlaced input.

use crate::support::{Folder, decode_png, first_line, y4m};

/// Frames of 1×4 whose two fields are flat.
pub(crate) fn clip(order: char, fields: &[[u8; 2]]) -> Vec<u8> {
    let frames: Vec<_> = fields.iter().map(|it| it.repeat(2)).collect();
    y4m(
        &format!("W1 H4 F25:1 I{order} Cmono"),
        &frames.iter().map(Vec::as_slice).collect::<Vec<_>>(),
    )
}

#[test]
fn a_picture_has_the_first_field_and_a_clip_keeps_both() {
    let folder = Folder::new();
    for (order, first) in [('t', 200), ('b', 20)] {
        folder.write("in.y4m", clip(order, &[[200, 20]]));
        folder.succeed("convert in.y4m out.png --size 1x2");
        assert_eq!(decode_png(&folder.read("out.png")).1, [first; 2]);
        folder.succeed("convert in.y4m out.raw --size 1x2");
        assert_eq!(folder.read("out.raw"), [200, 20]);
        folder.succeed("convert in.y4m out.y4m --rotate 90");
        let turned = folder.read("out.y4m");
        assert!(first_line(&turned).contains(" Ip ") && turned.ends_with(&[first; 4]));
    }
}

#[test]
fn deinterlacing_gives_a_picture_for_each_frame_or_each_field() {
    let folder = Folder::new();
    folder.write("in.y4m", clip('t', &[[10, 20], [30, 40], [50, 60]]));
    folder.write("flat.y4m", clip('p', &[[10; 2], [30; 2]]));
    folder.write("in.raw", [20, 10, 20, 10]);
    for (arguments, rate, greys) in [
        ("--deinterlace in.y4m", 25, &[10, 30, 50][..]),
        ("in.y4m --deinterlace=field", 50, &[10, 20, 30, 40, 50, 60]),
        ("in.y4m --deinterlace=field --frames 3", 50, &[10, 20, 30]),
        ("in.y4m --deinterlace=field --start 0.08", 50, &[50, 60]),
        ("in.y4m --deinterlace --select 2,2,0", 25, &[50, 50, 10]),
        ("flat.y4m --deinterlace=field", 50, &[10, 10, 30, 30]),
        (
            "in.raw --in-format gray --in-size 1x4 --in-field-order bottom-first --deinterlace=field",
            50,
            &[10, 20],
        ),
    ] {
        folder.succeed(&format!("convert {arguments} out.y4m"));
        let written = folder.read("out.y4m");
        let header = first_line(&written);
        assert!(header.contains(&format!(" F{rate}:1 Ip ")), "{arguments}: {header}");
        let expected: Vec<_> =
            greys.iter().flat_map(|&grey| [&b"FRAME\n"[..], &[grey; 4]].concat()).collect();
        assert_eq!(written[header.len() + 1..], expected, "{arguments}");
    }
    folder.refuse("convert in.y4m out.y4m --deinterlace=field --every 2", "takes every frame");
}

#[test]
fn a_still_scene_keeps_its_rows_even_in_one_picture() {
    let folder = Folder::new();
    folder.write("in.y4m", clip('t', &[[200, 20]; 2]));
    folder.succeed("convert in.y4m out.png --deinterlace --frames 1");
    assert_eq!(decode_png(&folder.read("out.png")).1, [200, 20, 200, 20]);
}

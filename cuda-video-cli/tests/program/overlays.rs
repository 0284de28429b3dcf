//! `--overlay`.

use crate::support::{Folder, y4m};

fn folder() -> Folder {
    let (folder, mut logo) = (Folder::new(), Vec::new());
    let mut encoder = png::Encoder::new(&mut logo, 2, 1);
    encoder.set_color(png::ColorType::Rgba);
    encoder
        .write_header()
        .unwrap()
        .write_image_data(&[255, 255, 255, 255, 255, 255, 255, 51])
        .unwrap();
    folder.write("a@b.png", logo);
    folder.write("in.y4m", y4m("W4 H1 F30:1 Cmono XC=1,1,1,", &[&[100; 4][..]; 5]));
    folder
}

#[test]
fn pictures_are_drawn_in_order_by_their_alpha() {
    let folder = folder();
    folder.succeed(
        "convert in.y4m out.raw --overlay a@b.png@-1,0 --overlay a@b.png@2,0 --overlay a@b.png@1,0",
    );
    assert_eq!(folder.read("out.raw"), [131, 255, 255, 131].repeat(5));
}

#[test]
fn a_clip_plays_at_its_own_rate_and_its_last_frame_stays() {
    let folder = folder();
    folder.write("small.y4m", y4m("W1 H1 F15:1 Cmono", &[&[1], &[2]]));
    folder.succeed("convert in.y4m out.raw --size 2x1 --overlay small.y4m@1,0");
    assert_eq!(folder.read("out.raw"), [100, 1, 100, 1, 100, 2, 100, 2, 100, 2]);
}

#[test]
fn a_bad_overlay_is_named_and_none_is_overwritten() {
    let folder = folder();
    folder.refuse("convert in.y4m out.raw --overlay a@b.png", "expected FILE@X,Y");
    folder.refuse(
        "convert in.y4m out.raw --overlay none.png@0,0",
        "cannot read the overlay none.png",
    );
    folder.refuse("convert in.y4m out.npy --overlay a@b.png@0,0", "not on a .npy");
    folder
        .refuse("convert in.y4m a@b.png --frames 1 --overlay a@b.png@0,0", "another of the inputs");
}

#[test]
fn hdr_is_drawn_once_the_input_has_a_transfer() {
    let folder = folder();
    folder.write("plain.y4m", y4m("W2 H1 Cmono", &[&[100; 2]]));
    folder.write("black.y4m", y4m("W1 H1 Cmono XC=,16,,", &[&[0]]));
    let command = "convert plain.y4m out.raw --overlay black.y4m@1,0";
    folder.refuse(command, "no transfer tag; give the frame one, such as bt709");
    folder.succeed(&format!("{command} --in-transfer bt709"));
    assert_eq!(folder.read("out.raw"), [100, 0]);
}

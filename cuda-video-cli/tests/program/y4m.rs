//! Y4M headers, as real programs write them.

use crate::support::{Folder, first_line, y4m};

/// The tags that a 2×2 clip with `tags` and frames of `bytes` bytes is written back with.
fn rewritten(tags: &str, bytes: usize, options: &str) -> String {
    let output = Folder::for_files()
        .pipe(format!("convert - - {options}").trim(), &y4m(tags, &[&vec![0; bytes]]));
    assert!(output.status.success(), "{tags}: {}", String::from_utf8_lossy(&output.stderr));
    first_line(&output.stdout).replace("YUV4MPEG2 ", "")
}

#[test]
fn only_the_size_is_required() {
    let plain = "W2 H2 F0:0 Ip A0:0 C420jpeg XCOLORRANGE=LIMITED XC=,,6,1";
    for tags in [
        "H2 W2",
        "W2 H2 F0:0 A0:0 I?",
        "C420 W2 H2",
        "W2  H2 Zebra XYSCSS=420JPEG é Xlong=\u{1} \r",
    ] {
        assert_eq!(rewritten(tags, 6, ""), plain, "{tags}");
    }
}

#[test]
fn the_colour_space_names_the_siting() {
    for (space, bytes, siting) in [
        ("420mpeg2", 6, 0),
        ("420jpeg", 6, 1),
        ("420paldv", 6, 2),
        ("422", 8, 0),
        ("420p10", 12, 0),
    ] {
        let tags = rewritten(&format!("W2 H2 C{space} XCOLORRANGE=FULL"), bytes, "");
        assert!(tags.ends_with(&format!("C{space} XCOLORRANGE=FULL XC=,,6,{siting}")), "{tags}");
    }
}

#[test]
fn what_y4m_cannot_express_reads_back() {
    let options = "--format yuv420p10le --matrix bt2020 --siting top-left --in-primaries p3 --in-transfer hlg";
    let written = rewritten("W2 H2 Ib", 6, options);
    assert_eq!(written, "W2 H2 F0:0 Ib A0:0 C420p10 XCOLORRANGE=LIMITED XC=12,18,9,2");
    assert_eq!(rewritten(&written, 12, ""), written);
}

#[test]
fn the_rate_is_kept_and_the_aspect_keeps_the_pictures_shape() {
    assert!(
        rewritten("W2 H2 F30000:1001 A10:11", 6, "").starts_with("W2 H2 F30000:1001 Ip A10:11 ")
    );
    assert!(rewritten("W2 H2 F25:2 A10:11", 6, "--size 4x4").starts_with("W4 H4 F25:2 Ip A10:11 "));
    assert!(rewritten("W2 H2 F25:1 A10:11", 6, "--size 5x2").starts_with("W5 H2 F25:1 Ip A4:11 "));
    assert!(rewritten("W2 H2 A0:0", 6, "--size 5x2").contains(" A0:0 "));
}

#[test]
fn tags_on_frame_lines_are_skipped_and_deep_samples_are_little_endian() {
    let folder = Folder::for_files();
    folder.write("in.y4m", b"YUV4MPEG2 W1 H1 C444p10\nFRAME Ip Xa=b\n\x40\x00\x00\x02\xAC\x03");
    folder.succeed("convert in.y4m out.yuv --format y444");
    assert_eq!(folder.read("out.yuv"), [16, 128, 235]);
}

#[test]
fn a_matrix_that_other_programs_would_guess_wrongly_is_noted() {
    let (folder, frame) = (Folder::for_files(), [128; 6]);
    folder.write("a.y4m", y4m("W2 H2", &[&frame]));
    for (arguments, is_noted) in [
        ("b.y4m", false),
        ("b.y4m --in-matrix bt709", true),
        ("b.y4m --in-matrix bt709 --matrix bt601", false),
        ("b.y4m --in-matrix bt709 --format GRAY8", false),
        ("b.y4m --in-matrix bt709 --size 1280x2", false),
        ("b.y4m --size 1280x2", true),
        ("b.png --in-matrix bt709", false),
    ] {
        let messages = folder.succeed(&format!("convert a.y4m {arguments}"));
        assert_eq!(messages.contains("other programs"), is_noted, "{arguments}: {messages}");
    }
}

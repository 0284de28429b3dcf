//! Whole conversions, from file to file.

use crate::support::{Folder, decode_png, first_line, flat_i420, y4m};

#[test]
fn a_png_has_the_colours_of_the_matrix_given() {
    let folder = Folder::new();
    folder.write("in.y4m", y4m("W4 H2", &[&flat_i420(8, [120, 90, 170])]));
    let messages = folder.succeed("convert in.y4m out.png");
    assert!(messages.contains("assuming --in-matrix bt601 --in-range limited\n"), "{messages}");
    assert_eq!(decode_png(&folder.read("out.png")).1, [188, 102, 44].repeat(8));

    let messages = folder.succeed(
        "convert in.y4m out.png --in-matrix bt2020 --in-range full --format rgba --size 1x1",
    );
    assert!(!messages.contains("assuming"), "{messages}");
    assert_eq!(decode_png(&folder.read("out.png")).1, [182, 102, 49, 255]);
}

#[test]
fn its_own_y4m_keeps_its_colours_after_scaling_to_360p() {
    let folder = Folder::new();
    folder.write(
        "hd.y4m",
        y4m("W1920 H1080 F30000:1001 A1:1", &[&flat_i420(1920 * 1080, [120, 90, 170])]),
    );
    folder.succeed("convert hd.y4m small.y4m --size 640x360 --filter bilinear");
    assert!(!folder.succeed("convert small.y4m out.rgb --format rgb24").contains("assuming"));
    assert!(folder.read("out.rgb") == [196, 107, 41].repeat(640 * 360));
}

#[test]
fn frames_come_through_a_pipe_whole_and_in_order() {
    let frames: Vec<_> = (0..200).map(|number| vec![number; 64 * 64]).collect();
    let input = y4m("W64 H64 Cmono", &frames.iter().map(Vec::as_slice).collect::<Vec<_>>());
    let output = Folder::new().pipe("convert - - --size 2x1", &input).stdout;
    let expected: Vec<_> =
        (0..200).flat_map(|number| [&b"FRAME\n"[..], &[number; 2]].concat()).collect();
    assert_eq!(output[first_line(&output).len() + 1..], expected);
}

#[test]
fn a_sequence_is_numbered_from_one_and_stops_when_told() {
    let folder = Folder::for_files();
    folder.write("in.y4m", y4m("W1 H1 Cmono XCOLORRANGE=LIMITED", &[&[16], &[235], &[100]]));
    folder.succeed("convert in.y4m 100%-%04d.png --frames 2");
    assert_eq!(folder.names(), ["100%-0001.png", "100%-0002.png", "in.y4m"]);
    assert_eq!(
        ["100%-0001.png", "100%-0002.png"].map(|name| decode_png(&folder.read(name)).1),
        [[0], [255]]
    );
}

#[test]
fn raw_padding_is_skipped() {
    let folder = Folder::for_files();
    let stored = [[1, 2, 0, 0], [3, 4, 0, 0], [0; 4], [0; 4], [5, 6, 0, 0], [0; 4]].concat();
    folder.write("in.YUV", stored.repeat(2));
    folder.succeed("convert in.YUV out.y4m --in-format nv12 --in-size 2x2 --in-pitch 4 --in-rows 4 --in-rate 24000/1001");
    let tags = "W2 H2 F24000:1001 Ip A1:1 C420mpeg2 XCOLORRANGE=LIMITED XC=,,6,0";
    assert_eq!(folder.read("out.y4m"), y4m(tags, &[&[1, 2, 3, 4, 5, 6][..]; 2]));
}

#[test]
fn each_kind_of_file_gets_the_nearest_format_that_it_holds() {
    let folder = Folder::for_files();
    folder.write("in.raw", [0; 12]);
    for (format, size, space) in [
        ("p010", "2x2", " C420p10 "),
        ("bgra", "3x1", " C444alpha "),
        ("gray", "4x3", " Cmono "),
        ("y410", "3x1", " C444p10 "),
    ] {
        folder.succeed(&format!("convert in.raw out.y4m --in-format {format} --in-size {size}"));
        assert!(first_line(&folder.read("out.y4m")).contains(space), "{format}");
    }
    folder.write("in.raw", [1, 2, 3, 4]);
    folder.succeed("convert in.raw out.png --in-format bgra --in-size 1x1");
    assert_eq!(decode_png(&folder.read("out.png")).1, [3, 2, 1, 4]);
}

#[test]
fn a_png_carries_the_aspect_and_the_colour_space() {
    let folder = Folder::for_files();
    folder.write("in.y4m", y4m("W1 H1 A10:11 C444", &[&[128; 3]]));
    folder.succeed(
        "convert in.y4m out.png --size 1x1 --in-primaries bt2020 --in-transfer pq --transfer pq",
    );
    let (info, _) = decode_png(&folder.read("out.png"));
    assert_eq!(info.pixel_dims.map(|it| (it.xppu, it.yppu)), Some((11, 10)));
    assert_eq!(
        info.coding_independent_code_points.map(|it| (it.color_primaries, it.transfer_function)),
        Some((9, 16))
    );
}

#[cfg(target_os = "linux")]
#[test]
fn memory_does_not_grow_with_the_clips_length() {
    use std::io::{Read, Write};

    let folder = Folder::new();
    let mut child = folder.command("convert - - --size 8x8").spawn().unwrap();
    let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let sink = std::thread::spawn(move || stdout.read_to_end(&mut Vec::new()));
    stdin.write_all(b"YUV4MPEG2 W128 H128 Cmono\n").unwrap();
    let mut kilobytes_after = |frames| -> usize {
        (0..frames)
            .for_each(|_| stdin.write_all(&[&b"FRAME\n"[..], &[7; 128 * 128]].concat()).unwrap());
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        status.split("VmRSS:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    };
    let (early, late) = (kilobytes_after(100), kilobytes_after(1000));
    assert!(late < early + 2000, "16,000 kB of frames took it from {early} kB to {late} kB");
    drop(stdin);
    assert!(child.wait().unwrap().success() && sink.join().unwrap().is_ok());
}

#[test]
fn geometry_options_set_the_size_and_keep_the_pixels_shape() {
    let folder = Folder::new();
    folder.write("in.y4m", y4m("W4 H2 A2:1 Cmono", &[&[9, 1, 2, 3, 9, 4, 5, 6]]));
    for (options, header, pixels) in [
        ("--crop 3x2+1+0 --rotate 90", "W2 H3 F0:0 Ip A1:2", &[4, 1, 5, 2, 6, 3][..]),
        (
            "--crop 1x2+1+0 --size 4x2 --fit contain --pad 7,7,7",
            "W4 H2 F0:0 Ip A1:1",
            &[7, 1, 1, 7, 7, 4, 4, 7],
        ),
        (
            "--flip h --size 4x2 --fit cover --filter nearest",
            "W4 H2 F0:0 Ip A1:1",
            &[2, 2, 1, 1, 5, 5, 4, 4],
        ),
        ("--size 2x2 --filter NEAREST", "W2 H2 F0:0 Ip A4:1", &[1, 3, 4, 6]),
    ] {
        folder.succeed(&format!("convert in.y4m out.y4m {options}"));
        let clip = folder.read("out.y4m");
        assert!(
            first_line(&clip).contains(header) && clip.ends_with(pixels),
            "{options}: {clip:?}"
        );
    }
    folder.refuse(
        "convert in.y4m out.y4m --crop 4x2+1+0",
        "the crop 4x2+1+0 is empty or reaches outside 4x2",
    );
    folder.refuse("convert in.y4m out.y4m --pad 1,2", "three numbers");
}

#[test]
fn hdr_goes_to_png_tone_mapped_unless_asked_otherwise() {
    let folder = Folder::new();
    // Black, and a little over 1,000 nits.
    folder.write("in.y4m", y4m("W2 H1 Cmono XCOLORRANGE=FULL", &[&[0, 192]]));
    folder.succeed("convert in.y4m out.png --in-primaries bt2020 --in-transfer pq");
    let (info, pixels) = decode_png(&folder.read("out.png"));
    let tags =
        info.coding_independent_code_points.map(|it| (it.color_primaries, it.transfer_function));
    assert_eq!((tags, pixels), (Some((1, 13)), vec![0, 255]));
    folder.succeed("convert in.y4m out.y4m --in-matrix bt2020 --in-primaries bt2020 --in-transfer pq --primaries bt709 --transfer bt709");
    assert!(first_line(&folder.read("out.y4m")).contains("XC=1,1,1,"));
    folder
        .refuse("convert in.y4m out.png --transfer srgb", "give --in-primaries and --in-transfer");
}

#[test]
fn planes_are_packed_in_a_file_named_rgb() {
    let folder = Folder::new();
    folder.write("in.raw", [1, 2, 3, 4, 5, 6]);
    folder.succeed("convert in.raw out.rgb --in-format rgbp --in-size 2x1");
    assert_eq!(folder.read("out.rgb"), [1, 3, 5, 2, 4, 6]);
}

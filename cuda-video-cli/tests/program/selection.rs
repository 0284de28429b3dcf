//! Which frames are taken, from every kind of input.

use serde_json::{Value, json};

use crate::support::{Folder, first_line, y4m};

const SIDE: usize = 64;
const FRAMES: u8 = 60;

/// Options, the frames that they take at 20 a second, and the output's rate.
const CASES: [(&str, &[u8], &str); 11] = [
    ("--start 2.8", &[56, 57, 58, 59], "F20:1"),
    ("--start 0:01 --duration 0.15", &[20, 21, 22], "F20:1"),
    ("--start 0:00:00.52 --duration 0.1", &[11, 12], "F20:1"),
    ("--duration 0.1", &[0, 1], "F20:1"),
    ("--every 25", &[0, 25, 50], "F4:5"),
    ("--start 1 --every 4 --frames 3", &[20, 24, 28], "F5:1"),
    ("--fps 1.5", &[0, 13, 26, 40, 53], "F3:2"),
    ("--fps 50 --start 2.9", &[58, 58, 58, 59, 59], "F50:1"),
    ("--fps 4 --start 0.52 --duration 0.5", &[10, 15], "F4:1"),
    ("--select 59,0,30,30,7", &[59, 0, 30, 30, 7], "F20:1"),
    ("--select 9,8,99 --frames 2", &[9, 8], "F20:1"),
];

/// Each frame is flat, and its luma tells its index.
fn numbered(folder: &Folder) {
    let frames: Vec<_> = (0..FRAMES).map(|index| vec![16 + 3 * index; SIDE * SIDE]).collect();
    let frames: Vec<_> = frames.iter().map(Vec::as_slice).collect();
    folder.write("in.y4m", y4m("W64 H64 F20:1 Cmono XCOLORRANGE=LIMITED", &frames));
    folder.write("in.raw", frames.concat());
}

/// `input` has its options. It is `piped` from that file, if one is named.
fn check(folder: &Folder, input: &str, piped: Option<&str>) {
    let bytes = piped.map(|name| folder.read(name)).unwrap_or_default();
    let run = |options: &str| {
        let arguments =
            format!("convert {input} - --format GRAY8 --range limited --size 1x1 {options}");
        let output = folder.pipe(&arguments, &bytes);
        (output.stdout, String::from_utf8(output.stderr).unwrap(), arguments)
    };
    for (options, expected, rate) in CASES {
        let (out, messages, what) = run(options);
        let header = first_line(&out);
        assert!(header.contains(&format!(" {rate} ")), "{what}: {header} {messages}");
        let frames =
            out[header.len() + 1..].chunks("FRAME\n".len() + 1).map(|frame| (frame[6] - 15) / 3);
        assert_eq!(frames.collect::<Vec<_>>(), expected, "{what}");
    }
    for (options, why) in [
        ("--select 60,3", "there is no frame 60, as"),
        ("--start 3", "--start is past its end, which is at 3.000 s"),
        ("--start 0.01 --duration 0.01", "no frame begins within"),
    ] {
        let (out, messages, what) = run(options);
        assert!(out.is_empty() && messages.contains(why), "{what}: {messages}");
    }
}

#[test]
fn from_y4m_raw_frames_and_pictures() {
    let folder = Folder::for_files();
    numbered(&folder);
    folder.succeed("convert in.y4m %02d.png");
    let raw = "--in-format GRAY8 --in-size 64x64 --in-rate 20 --in-range limited";
    check(&folder, "in.y4m", None);
    check(&folder, "-", Some("in.y4m"));
    check(&folder, &format!("in.raw {raw}"), None);
    check(&folder, &format!("- {raw}"), Some("in.raw"));
    check(&folder, "%02d.png --in-rate 20", None);
}

#[test]
fn frames_that_are_passed_over_must_still_be_whole() {
    let folder = Folder::for_files();
    folder.write("cut.y4m", y4m("W2 H2 Cmono", &[&[0; 4], &[1; 4], &[2; 3]]));
    folder.refuse("convert cut.y4m out.y4m --every 5", "frame 3 is cut off");
}

#[test]
fn a_bad_time_or_rate_is_refused() {
    let folder = Folder::for_files();
    numbered(&folder);
    for time in ["1:60", "1:2:3:4", "1e3", "inf", "1:", "1.5:00"] {
        folder
            .refuse(&format!("convert in.y4m out.y4m --start {time}"), "expected seconds or h:m:s");
    }
    folder.refuse("convert in.y4m out.y4m --fps 4000000000", "would repeat a frame over");
    folder.refuse("convert in.y4m out.y4m --fps 0.0", "expected a positive number");
    folder.refuse("convert in.y4m out.y4m --select 1 --every 2", "cannot be used with");
}

#[test]
fn a_side_of_minus_one_keeps_the_shape_that_is_shown() {
    let folder = Folder::for_files();
    folder.write("wide.y4m", y4m("W8 H4 A2:1 Cmono", &[&[0; 32]]));
    for (options, size) in
        [("12x-1", "W12 H3"), ("-1x2", "W8 H2"), ("16x-2", "W16 H4"), ("-1x8 --rotate 90", "W2 H8")]
    {
        folder.succeed(&format!("convert wide.y4m out.y4m --size {options}"));
        let out = folder.read("out.y4m");
        assert!(
            first_line(&out).contains(size) && first_line(&out).contains("A1:1"),
            "{}",
            first_line(&out)
        );
    }
    folder.refuse("convert wide.y4m out.y4m --size -1x-1", "one side may be -1");
}

fn length_of(folder: &Folder, input: &str) -> Value {
    let facts: Value =
        serde_json::from_slice(&folder.pipe(&format!("info {input} --json"), &[]).stdout).unwrap();
    json!([facts["frames"], facts["duration"]])
}

#[test]
fn info_gives_the_frames_and_the_duration() {
    let folder = Folder::for_files();
    numbered(&folder);
    assert_eq!(length_of(&folder, "in.y4m"), json!([60, 3.0]));
    folder.write(
        "marked.y4m",
        [&b"YUV4MPEG2 W1 H1 F2:1 Cmono\n"[..], &b"FRAME Xa-note\n\0".repeat(3)].concat(),
    );
    assert_eq!(length_of(&folder, "marked.y4m"), json!([3, 1.5]));
    folder.write(
        "even.y4m",
        [&b"YUV4MPEG2 W1 H1 F2:1 Cmono\n"[..], b"FRAME Xabcde\n\x01FRAME\n\x02FRAME\n\x03"]
            .concat(),
    );
    assert_eq!(length_of(&folder, "even.y4m"), json!([3, 1.5]));
    folder.succeed("convert even.y4m out.raw --select 2,0,1");
    assert_eq!(folder.read("out.raw"), [3, 1, 2]);
}

mod ffmpeg {
    use super::*;
    use crate::ffmpeg::ffmpeg;

    const ENCODING: &str =
        "-i in.y4m -s 192x144 -pix_fmt yuv420p -c:v libx264 -qp 4 -g 12 -sc_threshold 0";

    #[test]
    #[ignore = "needs FFmpeg"]
    fn info_counts_with_no_decoder() {
        let folder = Folder::for_files();
        numbered(&folder);
        for name in ["a.mp4", "a.mkv", "a.h264"] {
            ffmpeg(&folder, &format!("{ENCODING} {name}"));
            assert_eq!(
                length_of(&folder, &format!("{name} --decoder gpu")),
                json!([60, 3.0]),
                "{name}"
            );
        }
    }

    #[cfg(feature = "ffmpeg")]
    #[test]
    #[ignore = "needs FFmpeg"]
    fn uneven_damaged_and_cut_files_give_what_reading_through_them_does() {
        let folder = Folder::for_files();
        numbered(&folder);
        let convert = |input: &str, bytes: &[u8]| {
            folder.pipe(&format!("convert {input} - --size 2x2"), bytes).stdout
        };
        // Twenty frames in the first second, and five in the next.
        ffmpeg(
            &folder,
            &format!("{ENCODING} -vf select=lt(n\\,20)+not(mod(n\\,4)) -fps_mode vfr uneven.mkv"),
        );
        for (options, rate) in
            [("--duration 2", " F25:2 "), ("--duration 0.5 --every 2", " F10:1 ")]
        {
            assert!(
                first_line(&convert(&format!("uneven.mkv {options}"), &[])).contains(rate),
                "{options}"
            );
        }
        ffmpeg(&folder, &format!("{ENCODING} -bf 0 -bsf:v noise=drop=eq(n\\,15) damaged.mkv"));
        let whole = folder.read("damaged.mkv");
        folder.write("cut.mkv", &whole[..whole.len() * 3 / 4]);
        for (name, options) in [
            ("damaged.mkv", "--damage skip --select 30,16"),
            ("damaged.mkv", "--damage skip --start 0.9 --frames 3"),
            ("cut.mkv", "--select 3,2"),
            ("uneven.mkv", "--select 25,1"),
            ("uneven.mkv", "--start 2.75 --fps 20"),
        ] {
            let (from_file, piped) = (
                convert(&format!("{name} {options}"), &[]),
                convert(&format!("- {options}"), &folder.read(name)),
            );
            // A pipe's rate is the one at its start.
            let [from_file, piped] = [&from_file, &piped].map(|it| &it[first_line(it).len()..]);
            assert!(!piped.is_empty() && from_file == piped, "{name} {options}");
        }
    }

    #[cfg(feature = "ffmpeg")]
    #[test]
    #[ignore = "needs FFmpeg"]
    fn from_compressed_files_and_pipes() {
        // Each run on a GPU would take most of a second to start.
        let (folder, for_gpu) = (Folder::for_files(), Folder::new());
        numbered(&folder);
        numbered(&for_gpu);
        ffmpeg(&for_gpu, &format!("{ENCODING} a.mp4"));
        check(&for_gpu, "a.mp4", None);
        for name in ["a.ts", "a.h264"] {
            ffmpeg(&folder, &format!("{ENCODING} {name}"));
            check(&folder, name, None);
            check(&folder, "-", Some(name));
        }
    }
}

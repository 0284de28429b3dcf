//! Compressed video as the program's input.

mod ffmpeg {
    use serde_json::{Value, json};

    use crate::ffmpeg::ffmpeg;
    use crate::support::Folder;

    const PATTERN: &str = "-f lavfi -i testsrc2=s=320x240:r=30:d=0.2";

    fn described(folder: &Folder, name: &str) -> Value {
        serde_json::from_slice(&folder.pipe(&format!("info {name} --json"), &[]).stdout).unwrap()
    }

    #[test]
    #[ignore = "needs FFmpeg"]
    fn without_a_decoder_a_file_is_described_but_not_converted() {
        let folder = Folder::for_files();
        ffmpeg(&folder, &format!("{PATTERN} a.mp4"));
        let facts = described(&folder, "a.mp4");
        let [codec, size, rate, packets] =
            ["codec", "stored_size", "frame_rate", "packets"].map(|it| &facts[it]);
        assert_eq!(json!([codec, size, rate, packets]), json!(["H.264", "320x240", "30/1", 6]));
        folder.refuse("convert a.mp4 b.y4m --decoder gpu", "needs NVDEC");
        #[cfg(not(feature = "ffmpeg"))]
        folder.refuse("convert a.mp4 b.y4m", "build with the `ffmpeg` feature");

        ffmpeg(&folder, "-i a.mp4 a.y4m");
        let facts = described(&folder, "a.y4m");
        assert_eq!(
            json!([facts["format"], facts["width"], facts["frame_rate"]]),
            json!(["I420", 320, "30/1"])
        );
    }

    #[test]
    #[ignore = "needs FFmpeg"]
    fn the_tracks_are_listed_and_any_can_be_chosen() {
        let folder = Folder::for_files();
        ffmpeg(&folder, &format!("{PATTERN} -map 0 -map 0 -s:v:1 160x120 a.mkv"));
        let sizes = |facts: Value| {
            json!([
                facts["tracks"][0]["stored_size"],
                facts["tracks"][1]["stored_size"],
                facts["stored_size"]
            ])
        };
        assert_eq!(sizes(described(&folder, "a.mkv")), json!(["320x240", "160x120", "320x240"]));
        assert_eq!(
            sizes(described(&folder, "a.mkv --track 1")),
            json!(["320x240", "160x120", "160x120"])
        );
        folder.refuse("info a.mkv --track 2", "it has no video track 2");
    }

    #[cfg(feature = "ffmpeg")]
    mod decoded {
        use super::*;
        use crate::support::{decode_png, first_line, on_real_gpu};

        #[test]
        #[ignore = "needs FFmpeg"]
        fn a_clip_that_changes_size_is_scaled_to_the_first() {
            let folder = Folder::new();
            ffmpeg(&folder, &format!("{PATTERN} a.h264"));
            ffmpeg(&folder, "-f lavfi -i color=white:s=1280x720:r=30:d=0.2 b.h264");
            folder.write("both.h264", [folder.read("a.h264"), folder.read("b.h264")].concat());
            folder.succeed("convert both.h264 out.y4m");
            assert!(folder.read("out.y4m").starts_with(b"YUV4MPEG2 W320 H240 F30:1 "));
            ffmpeg(&folder, "-i out.y4m ours.yuv");
            ffmpeg(&folder, "-i a.h264 theirs.yuv");
            let white = [vec![235; 320 * 240], vec![128; 320 * 240 / 2]].concat().repeat(6);
            assert!(folder.read("ours.yuv") == [folder.read("theirs.yuv"), white].concat());
        }

        #[test]
        #[ignore = "needs FFmpeg"]
        fn the_player_shows_what_the_converter_writes() {
            let folder = Folder::new();
            ffmpeg(&folder, &format!("{PATTERN} a.mkv"));
            let (facts, expected) =
                (described(&folder, "a.mkv"), [if on_real_gpu() { "gpu" } else { "cpu" }, "NV12"]);
            assert_eq!(json!([facts["decoder"], facts["format"]]), json!(expected));
            folder.succeed("play a.mkv --screenshot shown.png --frames 3");
            folder.succeed("convert a.mkv %d.png");
            ffmpeg(&folder, "-i shown.png -pix_fmt rgb24 shown.rgb");
            ffmpeg(&folder, "-i 3.png -pix_fmt rgb24 written.rgb");
            assert!(folder.read("shown.rgb") == folder.read("written.rgb"));
        }

        #[test]
        #[ignore = "needs FFmpeg"]
        fn any_name_and_any_pipe_will_do() {
            let folder = Folder::new();
            ffmpeg(&folder, &format!("{PATTERN} -c:v libx264 a.ts -f yuv4mpegpipe pixels.mp4"));
            ffmpeg(&folder, "-i a.ts -c copy -f matroska clip.y4m theirs.yuv");
            let expected = folder.read("theirs.yuv");
            for name in ["a.ts", "clip.y4m"] {
                folder.succeed(&format!("convert {name} named.yuv --format I420"));
                assert!(
                    folder
                        .pipe("convert - piped.yuv --format I420", &folder.read(name))
                        .status
                        .success()
                );
                assert!(
                    folder.read("named.yuv") == expected && folder.read("piped.yuv") == expected,
                    "{name}"
                );
            }
            assert_eq!(described(&folder, "pixels.mp4")["frames"], 6);
            #[cfg(unix)]
            std::thread::scope(|scope| {
                assert!(
                    std::process::Command::new("mkfifo")
                        .arg(folder.path("fifo"))
                        .status()
                        .unwrap()
                        .success()
                );
                scope.spawn(|| folder.write("fifo", folder.read("a.ts")));
                folder.succeed("convert fifo fifo.yuv --format I420");
                assert!(folder.read("fifo.yuv") == expected);
            });
        }

        #[test]
        #[ignore = "needs FFmpeg"]
        fn damage_stops_a_conversion_unless_it_is_skipped_or_concealed() {
            let folder = Folder::new();
            ffmpeg(&folder, &format!("{PATTERN} -g 4 -bf 0 -bsf:v noise=drop=eq(n\\,2) a.mkv"));
            folder.refuse("convert a.mkv b.y4m", "frame 3, at 0.100 s, is damaged");
            assert!(folder.succeed("convert a.mkv b.y4m --damage skip").contains("wrote 4 frames"));
            assert!(
                folder.succeed("convert a.mkv b.y4m --damage conceal").contains("wrote 5 frames")
            );
        }

        #[test]
        #[ignore = "needs FFmpeg"]
        fn a_turn_is_part_of_the_one_conversion() {
            let folder = Folder::new();
            ffmpeg(&folder, &format!("{PATTERN} -frames:v 1 a.mp4"));
            let mut turned = folder.read("a.mp4");
            let matrix = turned.windows(4).rposition(|it| it == b"tkhd").unwrap() + 44;
            turned.splice(
                matrix..matrix + 20,
                [0, 1 << 16, 0, -1 << 16, 0].into_iter().flat_map(i32::to_be_bytes),
            );
            folder.write("turned.mp4", turned);
            folder.succeed("convert a.mp4 asked.png --rotate 90 --flip v");
            folder.succeed("convert turned.mp4 stored.png --flip v");
            let [asked, stored] =
                ["asked.png", "stored.png"].map(|it| decode_png(&folder.read(it)));
            assert!(stored.0.size() == (240, 320) && asked.1 == stored.1);
        }

        #[test]
        #[ignore = "needs FFmpeg"]
        fn the_output_lasts_as_long_as_the_input() {
            let folder = Folder::new();
            // 50 frames in two seconds, and then 10 in two more.
            let uneven = "-vf select=lt(n\\,50)+not(mod(n\\,5)) -fps_mode vfr";
            ffmpeg(&folder, &format!("-f lavfi -i testsrc2=s=64x64:r=25:d=4 {uneven} a.mkv"));
            folder.succeed("convert a.mkv b.y4m");
            assert!(first_line(&folder.read("b.y4m")).contains(" F15:1 "));
            for (frames, rate) in [(50, " F25:1 "), (55, " F55:3 "), (99, " F15:1 ")] {
                folder.succeed(&format!("convert a.mkv b.y4m --frames {frames}"));
                assert!(first_line(&folder.read("b.y4m")).contains(rate), "{frames}");
            }
            for (options, is_noted) in [("", true), (" --fps 5", false), (" --frames 50", false)] {
                let piped =
                    folder.pipe(&format!("convert - b.y4m{options}"), &folder.read("a.mkv"));
                let messages = String::from_utf8(piped.stderr).unwrap();
                assert_eq!(messages.contains("span 3.800 s"), is_noted, "{messages}");
                assert_eq!(messages.contains("uneven"), is_noted, "{messages}");
            }
        }

        #[test]
        #[ignore = "needs FFmpeg"]
        fn a_held_last_frame_is_repeated_from_a_pipe_as_from_a_file() {
            let folder = Folder::new();
            ffmpeg(&folder, "-f lavfi -i testsrc2=s=64x64:r=5:d=1 -final_delay 300 a.gif");
            folder.succeed("convert a.gif file.rgb --format rgb --fps 5");
            folder.pipe("convert - pipe.rgb --format rgb --fps 5", &folder.read("a.gif"));
            // Four frames of a fifth of a second, and one of three seconds.
            let frames = ["file.rgb", "pipe.rgb"].map(|it| folder.read(it).len() / (64 * 64 * 3));
            assert_eq!(frames, [19; 2]);
        }

        #[test]
        #[ignore = "needs FFmpeg"]
        fn reading_on_past_a_cut_says_why_the_frames_ended() {
            let folder = Folder::new();
            ffmpeg(&folder, &format!("{PATTERN} -g 1 a.mkv"));
            let whole = folder.read("a.mkv");
            folder.write("cut.mkv", &whole[..whole.len() * 3 / 4]);
            for options in ["skip", "skip --start 0.04", "conceal --every 2"] {
                let messages = folder.succeed(&format!("convert cut.mkv b.y4m --damage {options}"));
                assert!(
                    messages.contains("ended early") && messages.contains("cut off"),
                    "{messages}"
                );
            }
        }

        #[test]
        #[ignore = "needs FFmpeg"]
        fn primaries_and_transfers_that_we_lack_are_refused_where_they_matter() {
            let folder = Folder::new();
            for (primaries, transfer, refusal) in [
                ("bt470m", "gamma22", None),
                ("bt470bg", "gamma28", None),
                ("jedec-p22", "smpte240m", None),
                ("film", "smpte2084", Some("the generic film primaries")),
                ("smpte431", "bt709", None),
                ("smpte431", "smpte2084", Some("the DCI-P3 primaries")),
                ("bt709", "log100", Some("the logarithmic 100:1 transfer")),
            ] {
                ffmpeg(
                    &folder,
                    &format!(
                        "{PATTERN} -frames:v 1 -color_primaries {primaries} -color_trc {transfer} a.mp4"
                    ),
                );
                let mut arguments = "convert a.mp4 b.png --size 8x8".to_owned();
                if let Some(why) = refusal {
                    folder.refuse(&arguments, why);
                    arguments += " --in-primaries p3 --in-transfer bt709";
                }
                folder.succeed(&arguments);
            }
        }

        #[test]
        #[ignore = "needs FFmpeg"]
        fn a_change_of_shape_or_fields_is_noted_once() {
            let folder = Folder::new();
            ffmpeg(
                &folder,
                &format!(
                    "{PATTERN} a.h264 -s 320x120 -vf setdar=8/3 wide.h264 -flags +ildct -top 1 fields.h264"
                ),
            );
            folder.write(
                "all.h264",
                ["a.h264", "wide.h264", "fields.h264"].map(|it| folder.read(it)).concat(),
            );
            let messages = folder.succeed("convert all.h264 b.y4m --size 32x24");
            for note in ["frame 7 is shown as 320x120", "frame 13 is interlaced"] {
                assert!(messages.contains(note), "{messages}");
            }
            // A slow run also prints its progress, as "frame 1".
            let notes = |messages: &str| {
                messages
                    .lines()
                    .filter(|it| it.starts_with("frame ") && it.contains(" is "))
                    .count()
            };
            assert_eq!(notes(&messages), 2, "{messages}");
            let messages =
                folder.succeed("convert all.h264 b.y4m --size 32x24 --fit contain --deinterlace");
            assert_eq!(notes(&messages), 0, "{messages}");
        }

        #[test]
        #[ignore = "needs FFmpeg"]
        fn what_would_come_out_wrong_is_refused_by_name() {
            let folder = Folder::new();
            ffmpeg(
                &folder,
                &format!(
                    "{PATTERN} -frames:v 1 -pix_fmt yuva420p alpha.webm -frames:v 1 -colorspace ycgco a.mp4"
                ),
            );
            folder.refuse(
                "convert alpha.webm b.png --format RGBA",
                "alpha is in a stream of its own",
            );
            folder.refuse("convert a.mp4 b.png", "the YCgCo matrix is not supported");
            folder.succeed("convert a.mp4 b.png --in-matrix bt709");
        }
    }
}

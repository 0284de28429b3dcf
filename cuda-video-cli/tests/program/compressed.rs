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
    fn without_nvdec_a_file_is_described_but_not_converted() {
        let folder = Folder::for_files();
        ffmpeg(&folder, &format!("{PATTERN} a.mp4"));
        let facts = described(&folder, "a.mp4");
        let [codec, size, rate, packets] =
            ["codec", "stored_size", "frame_rate", "packets"].map(|it| &facts[it]);
        assert_eq!(json!([codec, size, rate, packets]), json!(["H.264", "320x240", "30/1", 6]));
        let output = folder.pipe("convert a.mp4 b.y4m", &[]);
        assert!(
            !output.status.success()
                && String::from_utf8_lossy(&output.stderr).contains("needs NVDEC")
        );

        ffmpeg(&folder, "-i a.mp4 a.y4m");
        let facts = described(&folder, "a.y4m");
        assert_eq!(
            json!([facts["format"], facts["width"], facts["frame_rate"]]),
            json!(["I420", 320, "30/1"])
        );
    }

    mod gpu_only {
        use super::*;

        #[test]
        #[ignore = "needs NVDEC and FFmpeg"]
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
        #[ignore = "needs NVDEC and FFmpeg"]
        fn the_player_shows_what_the_converter_writes() {
            let folder = Folder::new();
            ffmpeg(&folder, &format!("{PATTERN} a.mkv"));
            assert_eq!(described(&folder, "a.mkv")["format"], "NV12");
            folder.succeed("play a.mkv --screenshot shown.png --frames 3");
            folder.succeed("convert a.mkv %d.png");
            ffmpeg(&folder, "-i shown.png -pix_fmt rgb24 shown.rgb");
            ffmpeg(&folder, "-i 3.png -pix_fmt rgb24 written.rgb");
            assert!(folder.read("shown.rgb") == folder.read("written.rgb"));
        }
    }
}

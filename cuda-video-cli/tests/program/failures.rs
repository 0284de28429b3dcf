//! Bad files, bad options and a failing system: a clear error, and no existing file harmed.

use crate::support::{Folder, y4m};

const GREY: &str = "W2 H1 Cmono";

fn folder() -> Folder {
    let folder = Folder::for_files();
    folder.write("in.y4m", y4m(GREY, &[&[1, 2], &[3, 4]]));
    for name in ["out.y4m", "out.png", "out-1.png"] {
        folder.write(name, "precious");
    }
    folder
}

#[test]
fn a_bad_y4m_file_is_explained() {
    let folder = folder();
    for (bytes, why) in [
        (Vec::new(), "it is empty"),
        (b"<html>".to_vec(), "not Y4M"),
        (b"YUV4MPEG2 W2 H1".to_vec(), "header is cut off"),
        (y4m(&"X ".repeat(5000), &[]), "longer than 4096"),
        (y4m(GREY, &[]), "no frames"),
        (y4m("W2", &[&[0; 4]]), "lacks the width (W) or the height (H)"),
        (y4m("W-2 H1", &[&[0; 4]]), "bad value: `W-2`"),
        (y4m("W2 H1 F25", &[&[0; 4]]), "bad value: `F25`"),
        (y4m("W2 H1 XC=9", &[&[0; 4]]), "bad value: `XC=9`"),
        (y4m("W2 H1 C410", &[&[0; 4]]), "`C410` is not supported"),
        (y4m("W0 H1", &[&[0; 4]]), "is empty"),
        (y4m("W32769 H1", &[&[0; 4]]), "32768 pixels a side"),
        (y4m("W32768 H8193", &[&[0; 4]]), "pixels a frame"),
        (y4m("W32768 H8192", &[&[0; 4]]), "frame 1 is cut off"),
        (y4m(GREY, &[&[1, 2], &[3, 4], &[5]]), "frame 3 is cut off"),
        ([y4m(GREY, &[&[1, 2]]), b"FRA".to_vec()].concat(), "frame 2 is cut off"),
        (y4m(GREY, &[&[1, 2, 0], &[3, 4, 0]]), "frame 2 does not start with `FRAME`"),
    ] {
        folder.write("bad.y4m", bytes);
        folder.refuse("convert bad.y4m out.y4m", why);
        folder.refuse("convert bad.y4m out-%d.png", why);
    }
}

#[test]
fn stopping_early_does_not_hide_frames_of_the_wrong_size() {
    let folder = folder();
    folder.write("bad.y4m", y4m(GREY, &[&[1, 2, 0], &[3, 4, 0]]));
    folder.refuse("convert bad.y4m out.png --frames 1", "frame 2 does not start with `FRAME`");
    folder.write("cut.y4m", y4m(GREY, &[&[1, 2], &[3]]));
    folder.succeed("convert cut.y4m out.png --frames 1");
}

#[test]
fn a_bad_option_is_explained() {
    let folder = folder();
    folder.write("in.yuv", [0; 13]);
    folder.succeed("convert in.y4m in.npy");
    for (arguments, why) in [
        ("absent.y4m out.y4m", "cannot read absent.y4m"),
        ("in.y4m absent/out.y4m", "there is no folder absent"),
        ("in.y4m out.avi", "cannot tell the type of out.avi"),
        ("in.y4m out.mp4", "pipe it to `ffmpeg -i -`"),
        ("in.y4m out.png", "put %04d in the name"),
        ("in.y4m out.png --range limited", "always full range"),
        ("in.y4m out.y4m --format nv12", "Y4M cannot hold NV12"),
        ("in.y4m out.y4m --format nv13", "unknown format `nv13`"),
        ("in.y4m out.y4m --matrix bt708", "bt601, bt709, bt2020"),
        ("in.y4m out.y4m --size 640", "expected WxH"),
        ("in.y4m out.y4m --size 0x1", "is empty"),
        ("in.y4m out.y4m --size 32769x1", "32768 pixels a side"),
        ("in.y4m out.y4m --size 20000x20000", "pixels a frame"),
        ("in.y4m out.y4m --frames 0", "--frames"),
        ("in.y4m out.y4m --in-size 2x1", "for raw files"),
        ("in.y4m out.rgb --format rgb --range limited", "RGB is full range"),
        ("in.y4m out.y4m --dtype u8", "are for .npy files"),
        ("in.y4m out.npy --format rgb", "give --dtype"),
        ("in.y4m out.npy --std 1,0,1", "positive deviation"),
        ("in.y4m out.npy --mean 1,2", "three numbers"),
        ("in.npy out.y4m", "written, but not read"),
        ("in.yuv out.y4m", "give --in-format and --in-size"),
        ("in.yuv out.y4m --in-format nv12 --in-size 2x2", "frame 3 is cut off"),
        ("in.yuv out.y4m --in-format nv12 --in-size 40000x2", "32768 pixels a side"),
        ("in.yuv out.y4m --in-format nv12 --in-size 2x2 --in-pitch 1", "less than its row"),
        ("in.yuv out.y4m --in-format nv12 --in-size 2x2 --in-rows 1", "stored rows"),
    ] {
        folder.refuse(&format!("convert {arguments}"), why);
    }
}

#[test]
fn a_missing_gpu_is_never_replaced_by_the_emulator() {
    let mut command = std::process::Command::new(crate::support::program());
    command.args(["info", "--device", "99"]);
    folder().refuse_command(command, "error: ");
}

#[cfg(unix)]
mod unix {
    use std::fs::{self, File};
    use std::io::Write;
    use std::os::unix::fs::{PermissionsExt, symlink};
    use std::process::Command;
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_input_is_never_the_output_by_any_name() {
        let folder = folder();
        symlink("in.y4m", folder.path("soft.y4m")).unwrap();
        for name in ["hard.yuv", "hard-2.png"] {
            fs::hard_link(folder.path("in.y4m"), folder.path(name)).unwrap();
        }
        for output in ["in.y4m", "./in.y4m", "soft.y4m", "hard.yuv", "hard-%d.png"] {
            folder.refuse(&format!("convert in.y4m {output}"), "the output is the input");
        }
        let (mut from_stdin, mut to_stdout) =
            (folder.command("convert - in.y4m"), folder.command("convert in.y4m -"));
        from_stdin.stdin(File::open(folder.path("in.y4m")).unwrap());
        to_stdout.stdout(File::options().append(true).open(folder.path("in.y4m")).unwrap());
        folder.refuse_command(from_stdin, "the output is the input");
        folder.refuse_command(to_stdout, "the output is the input");
    }

    #[test]
    fn no_picture_of_a_sequence_is_the_output() {
        let folder = folder();
        folder.succeed("convert in.y4m in-%d.png");
        fs::hard_link(folder.path("in-2.png"), folder.path("hard-1.png")).unwrap();
        symlink("in-2.png", folder.path("soft.y4m")).unwrap();
        for output in ["in-%d.png", "in-2.png --frames 1", "hard-%d.png", "soft.y4m"] {
            folder.refuse(&format!("convert in-%d.png {output}"), "the output is the input");
        }
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_full_disk_is_an_error() {
        let folder = folder();
        for name in ["full.y4m", "full.png"] {
            symlink("/dev/full", folder.path(name)).unwrap();
            folder.refuse(&format!("convert in.y4m {name} --frames 1"), "No space left");
        }
        // A limit on file size fails a write halfway, as a disk that fills up does.
        let mut limited = Command::new("sh");
        limited.args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$0\" convert in.y4m out.y4m --size 64x64 --device emulator"]);
        limited.arg(crate::support::program()).current_dir(folder.path(""));
        folder.refuse_command(limited, "cannot write out.y4m: File too large");
    }

    #[test]
    fn a_replaced_file_keeps_its_mode_and_its_links() {
        let folder = folder();
        symlink("out.y4m", folder.path("link.y4m")).unwrap();
        fs::set_permissions(folder.path("out.y4m"), fs::Permissions::from_mode(0o400)).unwrap();
        folder.refuse("convert in.y4m out.y4m", "read-only");

        fs::set_permissions(folder.path("out.y4m"), fs::Permissions::from_mode(0o600)).unwrap();
        folder.succeed("convert in.y4m link.y4m");
        assert!(
            folder.path("link.y4m").is_symlink()
                && folder.read("out.y4m").ends_with(b"FRAME\n\x03\x04")
        );
        assert_eq!(
            fs::metadata(folder.path("out.y4m")).unwrap().permissions().mode() & 0o777,
            0o600
        );
    }

    #[test]
    fn a_link_is_never_replaced() {
        let folder = folder();
        symlink("new.y4m", folder.path("dangling.y4m")).unwrap();
        folder.succeed("convert in.y4m dangling.y4m");
        assert!(folder.path("dangling.y4m").is_symlink() && folder.path("new.y4m").is_file());
        symlink("out.png", folder.path("out-2.png")).unwrap();
        folder.refuse("convert in.y4m out-%d.png", "out-2.png is not a regular file");
    }

    #[test]
    fn a_signal_that_was_ignored_stays_ignored() {
        let folder = folder();
        let wait = "until ls -d .cuda-video-* > /dev/null 2>&1; do sleep 0.01; done";
        let script = format!(
            "trap '' HUP; mkfifo live.y4m; \"$0\" convert live.y4m out.y4m --device emulator & exec 3> live.y4m; cat in.y4m >&3; {wait}; kill -HUP $!; sleep 0.1; exec 3>&-; wait $!"
        );
        let mut shell = Command::new("sh");
        let output = shell
            .args(["-c", &script])
            .arg(crate::support::program())
            .current_dir(folder.path(""))
            .output()
            .unwrap();
        assert!(
            output.status.success() && folder.read("out.y4m").starts_with(b"YUV4MPEG2"),
            "{output:?}"
        );
    }

    #[test]
    fn an_interrupt_leaves_nothing_behind() {
        let folder = folder();
        let before = folder.names();
        let mut child = folder.command("convert - out.y4m").spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        stdin.write_all(&folder.read("in.y4m")).unwrap();
        while folder.names() == before {
            assert!(child.try_wait().unwrap().is_none());
            std::thread::sleep(Duration::from_millis(5));
        }
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -TERM {}", child.id())])
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert_eq!((folder.names(), folder.read("out.y4m")), (before, b"precious".to_vec()));
    }

    #[test]
    fn a_closed_pipe_ends_it_quietly() {
        let folder = folder();
        let mut child =
            folder.command("convert - - --size 512x512 --in-range full").spawn().unwrap();
        drop(child.stdout.take());
        // The input stays open, so the reading thread never ends.
        let mut stdin = child.stdin.take().unwrap();
        stdin.write_all(&folder.read("in.y4m")).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

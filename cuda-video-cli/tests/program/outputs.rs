//! Where output goes by default, and what becomes of the files that were there.

use crate::support::{Folder, decode_png, flat_i420, y4m};

/// `count` grey frames of one pixel, which count up from `first`.
fn clip(first: u8, count: u8) -> Vec<u8> {
    let pixels: Vec<u8> = (first..first + count).collect();
    y4m("W1 H1 Cmono XCOLORRANGE=FULL", &pixels.chunks(1).collect::<Vec<_>>())
}

fn with_ten_pictures() -> Folder {
    let folder = Folder::for_files();
    folder.write("ten.y4m", clip(1, 10));
    folder.write("three.y4m", clip(101, 3));
    folder.succeed("convert ten.y4m %04d.png");
    folder
}

fn read_back(folder: &Folder) -> Vec<u8> {
    folder.succeed("convert %04d.png back.raw");
    folder.read("back.raw")
}

#[test]
fn a_shorter_sequence_replaces_a_longer_one_only_whole() {
    let folder = with_ten_pictures();
    folder.refuse("convert three.y4m %04d.png", "0004.png … 0010.png of an earlier sequence");
    folder.refuse("convert ten.y4m %04d.png --frames 9", "--replace-sequence");
    // A pipe's length is known only at its end.
    let piped = folder.pipe("convert - %04d.png", &clip(101, 3));
    assert!(String::from_utf8(piped.stderr).unwrap().contains("0004.png … 0010.png of an earlier"));
    assert_eq!(read_back(&folder), [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
    folder.succeed("convert ten.y4m %04d.png");

    for other in ["0000.png", "4.png", "+004.png", "0004.png.bak"] {
        folder.write(other, "other");
    }
    folder.refuse("convert ten.y4m %04d.png", "0000.png of an earlier sequence");
    folder.succeed("convert three.y4m %04d.png --replace-sequence");
    assert_eq!(read_back(&folder), [101, 102, 103]);
    assert!(["4.png", "+004.png", "0004.png.bak"].iter().all(|it| folder.read(it) == b"other"));

    folder.write("20240131.png", "a date");
    folder.succeed("convert ten.y4m %04d.png");
    let messages = folder.succeed("convert three.y4m %04d.png --replace-sequence");
    assert!(messages.contains("removed 0004.png … 0010.png"), "{messages}");
    assert_eq!(folder.read("20240131.png"), b"a date");
}

#[test]
fn replacing_a_sequence_never_removes_the_input_or_follows_a_failure() {
    let folder = with_ten_pictures();
    folder.refuse("convert 0007.png %04d.png --replace-sequence", "the output is the input");
    folder.write("cut.y4m", [clip(1, 2), b"FRAME\n".to_vec()].concat());
    folder.refuse("convert cut.y4m %04d.png --replace-sequence", "frame 3 is cut off");
}

#[test]
fn a_gap_in_a_sequence_is_named() {
    let folder = with_ten_pictures();
    std::fs::remove_file(folder.path("0005.png")).unwrap();
    for command in
        ["convert %04d.png out.raw", "convert %04d.png out.raw --frames 5", "info %04d.png"]
    {
        folder.refuse(command, "0005.png is missing, and 0006.png is there");
    }
    folder.succeed("convert %04d.png out.raw --frames 4");
    assert_eq!(folder.read("out.raw"), [1, 2, 3, 4]);
    std::fs::remove_file(folder.path("0001.png")).unwrap();
    folder.refuse("convert %04d.png out.raw --frames 1", "0001.png is missing");
}

#[test]
fn the_name_that_is_reported_is_the_name_that_is_written() {
    for (asked, frames, written) in [
        ("50%done.png", 1, &["50%done.png"][..]),
        ("a%20dog.png", 1, &["a%20dog.png"]),
        ("at%d.png", 1, &["at1.png"]),
        ("50%done-%02dx.png", 2, &["50%done-01x.png", "50%done-02x.png"]),
    ] {
        let folder = Folder::for_files();
        folder.write("z.y4m", clip(7, frames));
        let messages = folder.succeed(&format!("convert z.y4m {asked}"));
        assert!(messages.contains(&format!(" to {} in ", written.join(" … "))), "{messages}");
        assert_eq!(folder.names(), [written, &["z.y4m"]].concat());
        assert_eq!(decode_png(&folder.read(written[0])).1, [7]);
    }
}

/// The values are those of BT.601, in limited range.
#[test]
fn a_raw_file_holds_what_its_name_says_unless_a_format_is_given() {
    let folder = Folder::for_files();
    let yuv = flat_i420(4, [120, 90, 170]);
    folder.write("in.y4m", y4m("W2 H2", &[&yuv]));
    folder.write("in.rgb", [191, 0, 191]);
    for (arguments, output, bytes) in [
        ("in.y4m", "out.rgb", [188, 102, 44].repeat(4)),
        ("in.y4m", "OUT.RGB", [188, 102, 44].repeat(4)),
        ("in.y4m --format bgr", "out.rgb", [44, 102, 188].repeat(4)),
        ("in.y4m", "out.yuv", yuv.clone()),
        ("in.y4m", "out.raw", yuv.clone()),
        ("in.rgb --in-format rgb --in-size 1x1", "out.yuv", vec![84, 184, 198]),
        ("in.rgb --in-format rgb --in-size 1x1", "out.raw", vec![191, 0, 191]),
    ] {
        folder.succeed(&format!("convert {arguments} {output}"));
        assert_eq!(folder.read(output), bytes, "{arguments} {output}");
    }
}

#[test]
fn info_takes_the_options_that_a_raw_file_needs() {
    let folder = Folder::for_files();
    folder.write("in.yuv", [0; 18]);
    folder.refuse("info in.yuv", "give --in-format and --in-size");
    let output =
        folder.pipe("info in.yuv --json --in-format nv12 --in-size 2x2 --in-matrix bt709", &[]);
    let facts: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(
        facts["format"] == "NV12" && facts["frames"] == 3 && facts["matrix"] == "bt709",
        "{facts}"
    );
    folder.refuse("info --in-size 2x2", "describe a file");
}

#[cfg(unix)]
mod unix {
    use std::fs;
    use std::os::fd::OwnedFd;
    use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
    use std::os::unix::net::UnixStream;
    use std::os::unix::process::CommandExt;
    use std::process::Command;

    use super::*;
    use crate::support::program;

    #[test]
    fn a_link_to_an_open_file_is_written_as_a_stream() {
        for (target, script) in [
            ("/dev/stdout", "echo a > log; convert >> log; echo z >> log"),
            ("/dev/stdout", "{ echo a; convert; echo z; } > log"),
            ("/dev/stdout", "{ echo a; convert; echo z; } | cat > log"),
            ("/dev/fd/7", "echo a > log; convert 7>> log; echo z >> log"),
        ] {
            let folder = Folder::for_files();
            folder.write("in.y4m", clip(b'x', 2));
            symlink(target, folder.path("link.raw")).unwrap();
            let script =
                script.replace("convert", "\"$0\" convert in.y4m link.raw --device emulator");
            let mut shell = Command::new("sh");
            let output =
                shell.args(["-c", &script]).arg(program()).current_dir(folder.path("")).output();
            assert_eq!(folder.read("log"), b"a\nxyz\n", "{script}: {output:?}");
        }
    }

    #[test]
    fn a_link_to_standard_output_reaches_a_socket() {
        let (folder, (mut ours, theirs)) = (Folder::for_files(), UnixStream::pair().unwrap());
        folder.write("in.y4m", clip(b'x', 2));
        symlink("/dev/stdout", folder.path("link.raw")).unwrap();
        folder.command("convert in.y4m link.raw").stdout(OwnedFd::from(theirs)).output().unwrap();
        assert_eq!(std::io::read_to_string(&mut ours).unwrap(), "xy");
    }

    #[test]
    #[ignore = "needs root"]
    fn as_root_a_replaced_file_keeps_its_owner() {
        let folder = Folder::for_files();
        folder.write("in.y4m", clip(1, 1));
        for (output, file) in [("out.raw", "out.raw"), ("%d.png", "1.png")] {
            folder.write(file, "old");
            chown(folder.path(file), Some(1234), Some(5678)).unwrap();
            folder.succeed(&format!("convert in.y4m {output}"));
            let new = fs::metadata(folder.path(file)).unwrap();
            assert!((new.uid(), new.gid()) == (1234, 5678) && folder.read(file) != b"old");
        }

        // Another user cannot give a file away. The program is copied to where that user can run it.
        fs::set_permissions(folder.path(""), fs::Permissions::from_mode(0o777)).unwrap();
        let copied = Command::new("cp").arg(program()).arg(folder.path("program")).status();
        assert!(copied.unwrap().success());
        let libraries = program().with_file_name("lib");
        if libraries.exists() {
            assert!(
                Command::new("cp")
                    .arg("-RL")
                    .arg(libraries)
                    .arg(folder.path("lib"))
                    .status()
                    .unwrap()
                    .success()
            );
        }
        let as_user = |user| {
            let mut command = Command::new(folder.path("program"));
            command.args(["convert", "in.y4m", "out.raw", "--device", "emulator"]);
            command.current_dir(folder.path("")).uid(user).gid(user);
            command
        };
        folder.refuse_command(as_user(4321), "out.raw would change its owner");

        // Nor can its owner give it to a group of others.
        fs::set_permissions(folder.path("out.raw"), fs::Permissions::from_mode(0o664)).unwrap();
        assert!(as_user(1234).output().unwrap().status.success());
        assert_eq!(fs::metadata(folder.path("out.raw")).unwrap().mode() & 0o777, 0o604);
    }
}

//! `play`, headless.

use crate::support::{Folder, decode_png, on_real_gpu, y4m};

#[test]
#[ignore = "needs EGL"]
fn a_screenshot_is_upright_in_its_own_shape_and_on_black() {
    let folder = Folder::new();
    folder.write("in.y4m", y4m("W1 H2 A2:1 Cmono", &[&[10, 20], &[200, 100], &[0, 0]]));
    let grey = || decode_png(&folder.read("out.png")).1.into_iter().step_by(3).collect::<Vec<_>>();

    let messages = folder.succeed("play in.y4m --screenshot out.png");
    assert_eq!(messages.contains("frames go through the host"), !on_real_gpu(), "{messages}");
    assert_eq!(grey(), [10, 10, 20, 20]);
    folder.succeed("play in.y4m --screenshot out.png --frames 2 --size 4x2");
    assert_eq!(grey(), [0, 200, 200, 0, 0, 100, 100, 0]);

    folder.write("cut.y4m", y4m("W1 H2 Cmono", &[&[1, 2], &[3]]));
    folder.refuse("play cut.y4m --screenshot out.png --frames 2", "frame 2 is cut off");
}

#[cfg(target_os = "linux")]
#[test]
fn with_no_display_it_says_what_to_do() {
    let folder = Folder::for_files();
    folder.write("in.y4m", y4m("W1 H1 Cmono", &[&[0]]));
    let mut command = folder.command("play in.y4m");
    command.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").env_remove("WAYLAND_SOCKET");
    folder.refuse_command(command, "use --screenshot");
    folder.refuse("play in.y4m --screenshot out.jpg", "takes a .png file");
}

/// On a virtual display, whose pixels are a file.
#[cfg(target_os = "linux")]
mod window {
    use std::io::{BufRead, BufReader};
    use std::process::{Child, Command, Stdio};
    use std::time::{Duration, Instant};

    use super::*;

    struct Killed(Child);

    impl Drop for Killed {
        fn drop(&mut self) {
            let _ = self.0.kill().and_then(|()| self.0.wait());
        }
    }

    #[test]
    #[ignore = "needs Xvfb, xdotool, EGL and FFmpeg"]
    fn the_arrows_seek() {
        let folder = Folder::for_files();
        let frames: Vec<_> = (0..100).map(|second| vec![50 + 2 * second; 64 * 64]).collect();
        let frames: Vec<_> = frames.iter().map(Vec::as_slice).collect();
        folder.write("in.y4m", y4m("W64 H64 F1:1 Cmono XCOLORRANGE=FULL", &frames));
        crate::ffmpeg::ffmpeg(
            &folder,
            "-i in.y4m -pix_fmt yuvj420p -c:v libx264 -qp 1 -g 12 in.mkv",
        );

        let mut server = Command::new("Xvfb");
        server
            .args(["-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "64x64x24", "-fbdir"])
            .arg(folder.path(""));
        let (mut server, mut number) =
            (Killed(server.stdout(Stdio::piped()).spawn().unwrap()), String::new());
        BufReader::new(server.0.stdout.take().unwrap()).read_line(&mut number).unwrap();
        let display = format!(":{}", number.trim());
        let xdotool = |arguments: &[&str]| {
            assert!(
                Command::new("xdotool")
                    .env("DISPLAY", &display)
                    .args(arguments)
                    .status()
                    .unwrap()
                    .success()
            )
        };
        let press = |key| xdotool(&["key", key]);
        let await_second = |is_right: &dyn Fn(u8) -> bool| {
            let (start, level) = (Instant::now(), || {
                *folder.read("Xvfb_screen0").iter().nth_back(32 * 256 + 130).unwrap()
            });
            while !level().checked_sub(50).is_some_and(|it| is_right(it / 2)) {
                assert!(start.elapsed() < Duration::from_secs(30), "it shows {}", level());
                std::thread::sleep(Duration::from_millis(10));
            }
        };
        for name in ["in.y4m", "in.mkv"].iter().take(1 + usize::from(cfg!(feature = "ffmpeg"))) {
            let mut command = folder.command(&format!("play {name}"));
            let mut player = Killed(
                command.env("DISPLAY", &display).env_remove("WAYLAND_DISPLAY").spawn().unwrap(),
            );
            await_second(&|second| second < 60);
            xdotool(&["search", "--name", name, "windowfocus", "--sync"]);
            press("space");
            for (key, second) in
                [("Down", 0), ("Right", 5), ("Up", 65), ("Left", 60), ("Down", 0), ("Up", 60)]
            {
                press(key);
                await_second(&|shown| shown == second);
            }
            press("space");
            await_second(&|second| second > 60);
            press("Escape");
            assert!(player.0.wait().unwrap().success());
        }
    }
}

#[test]
#[ignore = "needs EGL"]
fn the_player_deinterlaces_by_default() {
    let folder = Folder::new();
    folder.write("in.y4m", crate::fields::clip('t', &[[10, 20], [30, 40]]));
    folder.succeed("play in.y4m --screenshot out.png --frames 2");
    assert_eq!(decode_png(&folder.read("out.png")).1, [30; 12]);
}

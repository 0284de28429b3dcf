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

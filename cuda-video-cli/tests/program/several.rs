//! Several inputs in one run.

use std::fs;

use crate::support::{Folder, y4m};

fn clip(level: u8) -> Vec<u8> {
    y4m("W1 H1 Cmono XCOLORRANGE=FULL", &[&[level], &[level + 1]])
}

#[test]
fn each_input_gets_its_own_output_and_a_bad_one_stops_no_other() {
    let folder = Folder::new();
    let names: Vec<_> = (0..20).map(|number| format!("{number}.y4m")).collect();
    names.iter().zip(0..).for_each(|(name, number)| folder.write(name, clip(number)));
    folder.write("7.y4m", "YUV4MPEG2 W2 H2 Cmono\nFRAME\n");
    let output = folder.pipe(&format!("convert {} out-{{name}}.raw", names.join(" ")), &[]);
    let messages = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        messages.contains("7.y4m: error: cannot read")
            && messages.contains("1 of 20 inputs failed"),
        "{messages}"
    );
    for number in (0..20).filter(|&it| it != 7) {
        assert_eq!(folder.read(&format!("out-{number}.raw")), [number, number + 1]);
    }
    assert_eq!(folder.names().len(), 39);
}

#[test]
fn a_name_stays_text_and_gets_its_own_folder() {
    let folder = Folder::for_files();
    folder.write("100%d.y4m", clip(1));
    folder.write("{name}.y4m", clip(5));
    folder.succeed("convert 100%d.y4m {name}.y4m {name}/{name}-%02d.png");
    for name in ["100%d", "{name}"] {
        assert_eq!(fs::read_dir(folder.path(name)).unwrap().count(), 2);
        assert!(folder.path(&format!("{name}/{name}-02.png")).is_file());
    }
    folder.succeed("convert 100%d.y4m {name}.png --frames 1");
    assert!(folder.path("100%d.png").is_file());
}

#[test]
fn outputs_that_would_clash_are_refused() {
    let folder = Folder::for_files();
    fs::create_dir(folder.path("more")).unwrap();
    ["a.y4m", "b.y4m", "more/a.y4m", "x-a.y4m"].iter().for_each(|name| folder.write(name, clip(0)));
    folder.refuse("convert a.y4m", "name an input, and then the output");
    folder.refuse("convert a.y4m x-a.y4m b.y4m", "several inputs need {name}");
    folder.refuse(
        "convert a.y4m more/a.y4m {name}.raw",
        "a.y4m and more/a.y4m would both be written to a.raw",
    );
    folder.refuse("convert a.y4m b.y4m {name}.y4m", "the output is the input");
    let messages =
        String::from_utf8(folder.pipe("convert a.y4m x-a.y4m x-{name}.y4m --size 2x2", &[]).stderr)
            .unwrap();
    assert!(
        messages.contains("the output is another of the inputs")
            && folder.read("x-a.y4m") == clip(0),
        "{messages}"
    );
}

#[test]
fn no_sequence_replaces_pictures_that_the_run_reads_or_has_written() {
    let folder = Folder::for_files();
    folder.write("cam1.y4m", y4m("W1 H1 Cmono", &[&[1][..]; 12]));
    folder.write("cam11.y4m", clip(9));
    let output = folder.pipe("convert cam1.y4m cam11.y4m {name}%d.png --replace-sequence", &[]);
    let messages = String::from_utf8(output.stderr).unwrap();
    assert!(
        messages.contains("is another input's output") && messages.contains("1 of 2 inputs failed"),
        "{messages}"
    );

    folder.succeed("convert cam11.y4m cam1-%02d.png");
    let before = folder.read("cam1-01.png");
    let output = folder.pipe("convert cam1-%02d.png cam1.y4m {name}-%02d.png", &[]);
    assert!(!output.status.success() && folder.read("cam1-01.png") == before);
}

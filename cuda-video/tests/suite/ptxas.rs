//! The PTX that users' drivers compile. The emulator runs none of it, so a sample is assembled for each generation of
//! GPU, by the `ptxas` that `CUDA_VIDEO_PTXAS` names.

use std::fs;
use std::process::Command;

use cuda_video::emulator::Config;
use cuda_video::{ConvertOptions, Filter, Format, Primaries, Rotation, Tags, Transfer};

use crate::support::{Rig, info, on_emulator};

/// These are the same on every GPU that we support, by the table of compute capabilities in NVIDIA's programming guide.
const REGISTERS_PER_MULTIPROCESSOR: u32 = 1 << 16;
const REGISTERS_PER_THREAD: u32 = 255;
/// The most that the driver keeps beside each block's own.
const RESERVED_SHARED_BYTES: u32 = 1 << 10;
/// A few spills stay in L1, and cost little.
const MOST_SPILLED_BYTES: u32 = 64;

/// A source, a destination, and how much smaller that is.
type Job = (Format, Format, u32, Filter, Rotation);

const SAMPLE: [Job; 13] = [
    (Format::Nv12, Format::Rgba, 1, Filter::Bilinear, Rotation::None),
    (Format::Rgb, Format::Nv12, 1, Filter::Bilinear, Rotation::None),
    (Format::Nv12, Format::Nv12, 2, Filter::Bilinear, Rotation::None),
    (Format::Nv12, Format::Nv12, 2, Filter::Lanczos, Rotation::None),
    (Format::Nv12, Format::RgbpF32, 4, Filter::Bilinear, Rotation::None),
    (Format::Nv12, Format::Nv12, 1, Filter::Bilinear, Rotation::Quarter),
    (Format::Rgba, Format::Rgba, 2, Filter::Bicubic, Rotation::None),
    (Format::Nv12, Format::Nv12, 2, Filter::Bilinear, Rotation::Quarter),
    (Format::Nv12, Format::Rgb, 2, Filter::Bilinear, Rotation::Quarter),
    (Format::I420, Format::Rgb, 8, Filter::Lanczos, Rotation::None),
    (Format::RgbF32, Format::Yuy2, 64, Filter::Area, Rotation::None),
    // These two are tone-mapped.
    (Format::P010, Format::Nv12, 1, Filter::Bilinear, Rotation::None),
    (Format::P010, Format::RgbpF16, 2, Filter::Area, Rotation::None),
];

/// What the converter loads for a job on a GPU of this capability, and the dynamic shared memory of its launch.
fn specialised_ptx(
    capability: (u8, u8),
    (from, to, divisor, filter, rotation): Job,
) -> (String, u32) {
    let (mut source, mut destination) =
        (info(from, 512, 512), info(to, 512 / divisor, 512 / divisor));
    if from == Format::P010 {
        let hdr = Tags {
            transfer: Some(Transfer::Pq),
            primaries: Some(Primaries::Bt2020),
            ..Tags::default()
        };
        source = source.with_tags(hdr).unwrap();
        destination = destination.or_sdr(source);
    }
    let mut loaded = Vec::new();
    on_emulator(Config { capability, ..Config::default() }, |driver, emulator| {
        let (rig, options) = (
            Rig::new(&driver.device(0).unwrap()),
            ConvertOptions { filter, rotation, ..Default::default() },
        );
        rig.converter
            .convert_with(&rig.stream, &rig.frame(source), &mut rig.frame(destination), &options)
            .unwrap();
        loaded = emulator.loaded_ptx();
    });
    loaded.pop().unwrap()
}

/// The number just before `words`, or zero if they are not there.
fn number_before(text: &str, words: &str) -> u32 {
    text.split_once(words)
        .map_or(0, |(before, _)| before.split_whitespace().next_back().unwrap().parse().unwrap())
}

/// The first number after a directive, or one if there is none.
fn directive(ptx: &str, name: &str) -> u32 {
    let arguments = ptx.lines().find_map(|line| line.strip_prefix(name));
    arguments.map_or(1, |it| it.split(',').next().unwrap().trim().parse().unwrap())
}

/// A multiprocessor has `shared_kib` of shared memory, which must hold all the blocks that a kernel is compiled for. The
/// tables of a very long filter may leave room for fewer.
fn check(capability @ (major, minor): (u8, u8), shared_kib: u32) {
    let folder = tempfile::tempdir().unwrap();
    for job @ (_, _, divisor, ..) in SAMPLE {
        let (ptx, dynamic) = specialised_ptx(capability, job);
        fs::write(folder.path().join("kernel.ptx"), &ptx).unwrap();
        let mut assembler = Command::new(std::env::var_os("CUDA_VIDEO_PTXAS").unwrap());
        assembler.current_dir(&folder).args([
            &format!("--gpu-name=sm_{major}{minor}"),
            "--verbose",
            "kernel.ptx",
        ]);
        let output = assembler.output().unwrap();
        let report = String::from_utf8(output.stderr).unwrap();
        let what = format!("{}\n{report}", ptx.lines().next().unwrap());
        assert!(output.status.success() && !report.contains("warning"), "{what}");

        let [registers, shared, spilled] = [" registers", " bytes smem", " bytes spill stores"]
            .map(|it| number_before(&report, it));
        let (threads, blocks) = (directive(&ptx, ".maxntid "), directive(&ptx, ".minnctapersm "));
        assert!((1..=REGISTERS_PER_THREAD).contains(&registers), "{what}");
        assert!(registers * threads * blocks <= REGISTERS_PER_MULTIPROCESSOR, "{what}");
        assert!(
            (shared + dynamic + RESERVED_SHARED_BYTES) * if divisor <= 4 { blocks } else { 1 }
                <= shared_kib << 10,
            "{dynamic} more: {what}"
        );
        assert!(spilled <= MOST_SPILLED_BYTES, "{what}");
    }
}

#[test]
#[ignore = "needs the ptxas that CUDA_VIDEO_PTXAS names"]
fn turing() {
    check((7, 5), 64);
}

#[test]
#[ignore = "needs the ptxas that CUDA_VIDEO_PTXAS names"]
fn consumer_ampere() {
    check((8, 6), 100);
}

#[test]
#[ignore = "needs the ptxas that CUDA_VIDEO_PTXAS names"]
fn hopper() {
    check((9, 0), 228);
}

#[test]
#[ignore = "needs the ptxas that CUDA_VIDEO_PTXAS names"]
fn consumer_blackwell() {
    check((12, 0), 100);
}

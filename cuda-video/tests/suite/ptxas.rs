//! The PTX that users' drivers compile. The emulator runs none of it, so a sample is assembled for each generation of
//! GPU, by the `ptxas` that `CUDA_VIDEO_PTXAS` names.

use std::fs;
use std::process::Command;

use cuda_video::emulator::Config;
use cuda_video::{
    ConvertOptions, Deinterlacer, FieldOrder, FieldRate, Filter, Format, Frame, Layer, Layout,
    Primaries, Rect, Rotation, Tags, Tensor, TensorInfo, Transfer,
};

use crate::deinterlacing::ordered;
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

const SAMPLE: [Job; 14] = [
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
    // This filter is so long that it is applied in parts.
    (Format::Nv12, Format::Rgb, 256, Filter::Bilinear, Rotation::None),
    // These two are tone-mapped.
    (Format::P010, Format::Nv12, 1, Filter::Bilinear, Rotation::None),
    (Format::P010, Format::RgbpF16, 2, Filter::Area, Rotation::None),
];

/// The kernels that `work` loads on a GPU of this capability, each with the dynamic shared memory of its launch.
fn specialised_ptx<T>(capability: (u8, u8), work: impl FnOnce(&Rig) -> T) -> Vec<(String, u32)> {
    let mut loaded = Vec::new();
    on_emulator(Config { capability, ..Config::default() }, |driver, emulator| {
        let rig = Rig::new(&driver.device(0).unwrap());
        let _owner_of_kernels = work(&rig);
        loaded = emulator.loaded_ptx();
    });
    assert!(!loaded.is_empty());
    loaded
}

fn convert(rig: &Rig, (from, to, divisor, filter, rotation): Job) {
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
    let options = ConvertOptions { filter, rotation, ..Default::default() };
    rig.converter
        .convert_with(&rig.stream, &rig.frame(source), &mut rig.frame(destination), &options)
        .unwrap();
}

/// A normalised tensor, from rows that are not aligned.
fn to_tensor(rig: &Rig) {
    let from = info(Format::Nv12, 126, 126);
    let source = Frame::with_layout(&rig.gpu, from, Layout::packed(from)).unwrap();
    let mut tensor = Tensor::new(&rig.gpu, TensorInfo::new(1, 64, 64)).unwrap();
    rig.converter
        .convert_to_tensor(&rig.stream, [&source], &mut tensor, &Default::default())
        .unwrap();
}

/// Every kernel that blends, and the one for v210.
fn compose(rig: &Rig) {
    let logo = rig.frame(info(Format::Rgba, 64, 64));
    for format in [Format::Nv12, Format::Rgba, Format::V210] {
        let outline = Layer::outline(Rect { x: 1, y: 1, width: 9, height: 9 }, 2, [255; 4]);
        let layers = [Layer::new(&logo), Layer::new(&logo).at(1, 1), outline];
        rig.converter.compose(&rig.stream, layers, &mut rig.frame(info(format, 64, 64))).unwrap();
    }
}

fn deinterlace(rig: &Rig) -> Deinterlacer {
    let mut deinterlacer = Deinterlacer::new(&rig.gpu, FieldRate::Frame);
    for format in [Format::Nv12, Format::P010] {
        deinterlacer
            .send(&rig.stream, rig.frame(ordered(info(format, 8, 8), FieldOrder::TopFirst)))
            .unwrap();
    }
    deinterlacer.flush(&rig.stream).unwrap();
    deinterlacer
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
    let jobs = SAMPLE.map(|job @ (_, _, divisor, ..)| {
        (specialised_ptx(capability, |rig| convert(rig, job)), divisor > 4)
    });
    let others = [
        specialised_ptx(capability, to_tensor),
        specialised_ptx(capability, compose),
        specialised_ptx(capability, deinterlace),
    ]
    .map(|all| (all, false));
    let kernels = jobs
        .into_iter()
        .chain(others)
        .flat_map(|(all, is_long)| all.into_iter().map(move |it| (it, is_long)));
    for ((ptx, dynamic), is_long) in kernels {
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
            (shared + dynamic + RESERVED_SHARED_BYTES) * if is_long { 1 } else { blocks }
                <= shared_kib << 10,
            "{dynamic} more: {what}"
        );
        assert!(spilled <= MOST_SPILLED_BYTES, "{what}");
        // The launcher lets any kernel overlap, which is sound only with this wait.
        assert_eq!(ptx.contains("griddepcontrol.wait"), major >= 9, "{what}");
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

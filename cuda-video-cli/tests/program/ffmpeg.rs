//! FFmpeg as an outside witness: of byte layouts, of our Y4M headers, and, through zimg, of pixels.

#[cfg(feature = "ffmpeg")]
mod urls;

use std::process::Command;

use cuda_video::{Component, Format};

use crate::support::{Folder, first_line, y4m};

/// Returns the messages.
pub(crate) fn ffmpeg(folder: &Folder, arguments: &str) -> String {
    let mut command = Command::new("ffmpeg");
    let output = command
        .current_dir(folder.path(""))
        .args(["-nostdin", "-y"])
        .args(arguments.split(' '))
        .output()
        .unwrap();
    let messages = String::from_utf8_lossy(&output.stderr).into_owned();
    assert!(output.status.success(), "{arguments}: {messages}");
    messages
}

/// The largest difference between two 8-bit planes, `margin` samples or more from the edge.
fn inner_difference(ours: &[u8], theirs: &[u8], width: usize, margin: usize) -> u8 {
    let inside = |i: &usize| {
        (margin..width - margin).contains(&(i % width))
            && (margin..ours.len() / width - margin).contains(&(i / width))
    };
    (0..ours.len()).filter(inside).map(|i| ours[i].abs_diff(theirs[i])).max().unwrap()
}

#[test]
#[ignore = "needs FFmpeg"]
fn zscale_agrees_within_one_code() {
    let folder = Folder::new();
    let mut noise = vec![0; 96 * 64 * 3 / 2];
    fastrand::Rng::with_seed(0).fill(&mut noise);
    for (matrix, range, siting, width, height, (filter, theirs)) in [
        (("bt709", "709"), "limited", "left", 96, 64, ("bilinear", "bilinear")),
        (("bt601", "170m"), "full", "center", 96, 64, ("bilinear", "bilinear")),
        (("bt2020", "2020_ncl"), "limited", "top-left", 96, 64, ("bilinear", "bilinear")),
        (("bt709", "709"), "full", "left", 48, 32, ("bilinear", "bilinear")),
        (("bt601", "170m"), "limited", "center", 30, 22, ("bilinear", "bilinear")),
        (("bt709", "709"), "full", "left", 40, 26, ("bicubic", "bicubic:param_a=0:param_b=0.5")),
        (("bt709", "709"), "full", "left", 48, 32, ("lanczos", "lanczos")),
    ] {
        // zimg clamps between its passes, so negative lobes get room to overshoot.
        let squeeze = |&code: &u8| if filter == "bilinear" { code } else { 64 + code / 2 };
        folder.write("in.yuv", noise.iter().map(squeeze).collect::<Vec<_>>());
        let tags = format!("--in-matrix {} --in-range {range} --in-siting {siting}", matrix.0);
        let convert = format!(
            "convert in.yuv ours.raw --in-format i420 --in-size 96x64 {tags} --size {width}x{height} --filter {filter}"
        );
        let (matrix, siting) = (matrix.1, siting.replace('-', ""));
        let zscale = format!(
            "-f rawvideo -pix_fmt yuv420p -s 96x64 -i in.yuv -f rawvideo -vf zscale=w={width}:h={height}:f={theirs}:d=none:min={matrix}:rin={range}:cin={siting}"
        );

        folder.succeed(&format!("{convert} --format rgb"));
        ffmpeg(&folder, &format!("{zscale}:m=gbr:r=full,format=gbrp,format=rgb24 theirs.raw"));
        assert!(
            inner_difference(&folder.read("ours.raw"), &folder.read("theirs.raw"), 3 * width, 9)
                <= 1,
            "{convert}"
        );

        folder.succeed(&convert);
        ffmpeg(
            &folder,
            &format!("{zscale}:m={matrix}:r={range}:c={siting},format=yuv420p theirs.raw"),
        );
        let (ours, theirs, luma) =
            (folder.read("ours.raw"), folder.read("theirs.raw"), width * height);
        let margin = if filter == "lanczos" { 3 } else { 2 };
        for (plane, width) in [
            (0..luma, width),
            (luma..luma * 5 / 4, width / 2),
            (luma * 5 / 4..luma * 3 / 2, width / 2),
        ] {
            assert!(
                inner_difference(&ours[plane.clone()], &theirs[plane], width, margin) <= 1,
                "{convert}"
            );
        }
    }
}

/// The colours stay inside both gamuts, as the curves are too steep at zero for any two to agree.
#[test]
#[ignore = "needs FFmpeg"]
fn zscale_agrees_on_primaries_and_transfer_within_one_code_of_ten_bits() {
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(1));
    let greys: Vec<_> = (0..1024).map(|_| random.u16(100..720)).collect();
    let tinted = greys.repeat(3).into_iter().map(|grey| grey + random.u16(..=grey / 12));
    folder.write("in.raw", tinted.flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let theirs = |name| match name {
        "bt601-525" => "smpte170m",
        "bt601-625" => "bt470bg",
        "p3" => "smpte432",
        "srgb" => "iec61966-2-1",
        "pq" => "smpte2084",
        "hlg" => "arib-std-b67",
        same => same,
    };
    for ours @ [from, curve, to, new_curve] in [
        ["bt601-525", "bt709", "bt709", "srgb"],
        ["bt601-625", "srgb", "p3", "linear"],
        ["bt2020", "linear", "bt709", "bt709"],
        ["bt709", "bt709", "bt2020", "pq"],
        ["p3", "pq", "bt2020", "pq"],
        ["bt2020", "hlg", "bt2020", "pq"],
        ["bt2020", "pq", "bt2020", "hlg"],
    ] {
        folder.succeed(&format!(
            "convert in.raw ours.raw --in-format gbrp10 --in-size 32x32 --in-primaries {from} --in-transfer {curve} --primaries {to} --transfer {new_curve}"
        ));
        let [pin, tin, p, t] = ours.map(theirs);
        ffmpeg(
            &folder,
            &format!(
                "-f rawvideo -pix_fmt gbrp10le -s 32x32 -i in.raw -f rawvideo -vf zscale=d=none:agamma=0:npl=203:rin=full:r=full:pin={pin}:tin={tin}:p={p}:t={t} theirs.raw"
            ),
        );
        let [a, b] = ["ours.raw", "theirs.raw"].map(|name| folder.read(name));
        let code = |bytes: &[u8]| u16::from_le_bytes([bytes[0], bytes[1]]);
        let worst = a.chunks(2).zip(b.chunks(2)).map(|(a, b)| code(a).abs_diff(code(b))).max();
        assert!(a.len() == b.len() && worst <= Some(1), "{ours:?}: {worst:?}");
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn every_format_has_ffmpegs_layout() {
    let folder = Folder::for_files();
    // One tint, with lightness and alpha that rise across.
    let ramp = |[r, g, b]: [u8; 3], has_alpha| {
        (0..16 * 8).flat_map(move |i| {
            let x = i % 16 * 6;
            [r + x, g + x, b + x, if has_alpha { 100 + x } else { 255 }]
        })
    };
    folder.write("in.rgb", ramp([140, 90, 40], true).collect::<Vec<_>>());
    // FFmpeg's nearest to the formats that it has no name for: these ignore alpha.
    let stand_ins =
        [(Format::Rgb10A2, "x2bgr10le"), (Format::Bgr10A2, "x2rgb10le"), (Format::Y410, "xv30le")];
    let named = Format::ALL.iter().filter_map(|&format| Some((format, format.ffmpeg_name()?)));
    let listed = Command::new("ffmpeg").args(["-v", "error", "-pix_fmts"]).output().unwrap().stdout;
    let listed = String::from_utf8(listed).unwrap();
    let is_read = |name| {
        listed
            .lines()
            .any(|line| line.starts_with('I') && line.split_whitespace().nth(1) == Some(name))
    };
    let known: Vec<_> = named.chain(stand_ins).filter(|it| is_read(it.1)).collect();
    assert!(known.len() >= 50, "this FFmpeg reads only {known:?}");
    for (format, name) in known {
        folder.succeed(&format!(
            "convert in.rgb ours.raw --in-format rgba --in-size 16x8 --format {format}"
        ));
        ffmpeg(
            &folder,
            &format!(
                "-f rawvideo -pix_fmt {name} -s 16x8 -i ours.raw -f rawvideo -pix_fmt rgba back.rgb"
            ),
        );
        // Its default scaler is a few codes off, but a wrong order or shift is off by more.
        let tint = if name.starts_with("gray") { [99; 3] } else { [140, 90, 40] };
        let expected = ramp(tint, format.has(Component::A) && format.ffmpeg_name().is_some());
        let back = folder.read("back.rgb");
        assert!(
            back.len() == 4 * 16 * 8 && back.iter().zip(expected).all(|(a, b)| a.abs_diff(b) <= 3),
            "{format}"
        );
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn ffmpeg_reads_the_longest_header() {
    let folder = Folder::for_files();
    folder.write("in.y4m", y4m("W2 H2 F120000:1001 It A705395327:680595840 C420mpeg2", &[&[9; 6]]));
    folder.succeed("convert in.y4m out.y4m --size 1000x1000 --in-primaries p3 --in-transfer hlg");
    let messages = ffmpeg(&folder, "-i out.y4m -f rawvideo back.yuv");
    assert!(messages.contains("yuv420p(tv, top first), 1000x1000"), "{messages}");
    let clip = folder.read("out.y4m");
    let (top, bottom) = first_line(&clip)
        .split(" A")
        .nth(1)
        .and_then(|rest| rest.split(' ').next()?.split_once(':'))
        .unwrap();
    assert!(
        (top.parse::<f64>().unwrap() / bottom.parse::<f64>().unwrap()
            - 705_395_327.0 / 680_595_840.0)
            .abs()
            < 1e-8
    );
    assert!(folder.read("back.yuv") == [9; 1_500_000]);
}

mod media {
    use super::*;

    #[test]
    #[ignore = "needs FFmpeg, and other programs' Y4M files in $CUDA_VIDEO_MEDIA/y4m-writers"]
    fn every_writers_frames_are_those_that_ffmpeg_reads() {
        let (folder, media) = (Folder::new(), std::env::var("CUDA_VIDEO_MEDIA").unwrap());
        let files: Vec<_> = std::fs::read_dir(format!("{media}/y4m-writers")).unwrap().collect();
        assert!(!files.is_empty());
        for path in files.into_iter().map(|file| file.unwrap().path()) {
            folder.write("in.y4m", std::fs::read(&path).unwrap());
            if path.ends_with("gst_66x50.y4m") {
                folder.refuse("convert in.y4m ours.raw", "some writers pad rows");
                continue;
            }
            folder.succeed("convert in.y4m ours.raw");
            ffmpeg(&folder, "-i in.y4m -c copy -f rawvideo theirs.raw");
            assert!(folder.read("ours.raw") == folder.read("theirs.raw"), "{}", path.display());
        }
    }
}

/// FFmpeg has these two as codecs. It pads r210's rows to 64 pixels.
#[test]
#[ignore = "needs FFmpeg"]
fn v210_and_r210_have_ffmpegs_bytes() {
    let folder = Folder::new();
    for (packed, planar, size) in [
        ("v210", "yuv422p10le", "100x6"),
        ("v210", "yuv422p10le", "50x2"),
        ("r210", "gbrp10le", "64x6"),
    ] {
        let source = format!("-f lavfi -i testsrc=s={size} -frames:v 1 -pix_fmt {planar}");
        ffmpeg(&folder, &format!("{source} -f rawvideo planar.raw"));
        ffmpeg(&folder, &format!("{source} -c:v {packed} -f rawvideo packed.raw"));
        for [(from, input), (to, expected)] in
            [[(packed, "packed"), (planar, "planar")], [(planar, "planar"), (packed, "packed")]]
        {
            folder.succeed(&format!(
                "convert {input}.raw out.raw --in-format {from} --in-size {size} --format {to}"
            ));
            assert!(
                folder.read("out.raw") == folder.read(&format!("{expected}.raw")),
                "{from} to {to} at {size}"
            );
        }
    }
}

#[test]
#[ignore = "needs FFmpeg"]
fn jpeg_agrees_with_ffmpegs_both_ways() {
    let folder = Folder::new();
    let assert_flat = |name, what: &str| {
        let pixels = folder.read(name);
        // FFmpeg's encoder lets its padding into the last rows.
        let is_near = pixels[..3 * 33 * 8]
            .iter()
            .zip([200, 90, 30].iter().cycle())
            .all(|(a, b)| a.abs_diff(*b) <= 3);
        assert!(is_near && pixels.len() == 3 * 33 * 17, "{what}: {:?}", &pixels[..3]);
    };
    folder.write("in.rgb", [200, 90, 30].repeat(33 * 17));
    for format in ["yuvj420p", "yuvj422p", "yuvj444p", "yuv420p -strict unofficial -color_range tv"]
    {
        ffmpeg(
            &folder,
            &format!(
                "-f rawvideo -pix_fmt rgb24 -s 33x17 -i in.rgb -q:v 1 -pix_fmt {format} theirs.jpg"
            ),
        );
        folder.succeed("convert theirs.jpg out.rgb");
        assert_flat("out.rgb", format);
    }
    for format in ["i420", "y42b", "y444"] {
        folder.succeed(&format!(
            "convert in.rgb ours.jpg --in-format rgb --in-size 33x17 --format {format}"
        ));
        ffmpeg(
            &folder,
            "-i ours.jpg -sws_flags accurate_rnd+full_chroma_int -f rawvideo -pix_fmt rgb24 back.rgb",
        );
        assert_flat("back.rgb", format);
    }
}

#[test]
#[cfg(feature = "ffmpeg")]
#[ignore = "needs FFmpeg"]
fn motion_jpeg_is_put_upright() {
    crate::jpeg::check_orientations("stream.bin");
}

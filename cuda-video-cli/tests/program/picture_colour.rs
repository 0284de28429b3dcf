//! A PNG's colour is carried, converted or refused, and never lost.

use moxcms::ColorProfile;
use png::{ScaledFloat, SourceChromaticities};
use serde_json::Value;

use crate::support::{Folder, decode_png};

/// White, red, green and blue.
const SRGB: [(f32, f32); 4] = [(0.3127, 0.329), (0.64, 0.33), (0.3, 0.6), (0.15, 0.06)];
const P3: [(f32, f32); 4] = [(0.3127, 0.329), (0.68, 0.32), (0.265, 0.69), (0.15, 0.06)];
const ADOBE: [(f32, f32); 4] = [(0.3127, 0.329), (0.64, 0.33), (0.21, 0.71), (0.15, 0.06)];

#[derive(Default)]
struct Chunks {
    gamma: Option<u32>,
    points: Option<[(f32, f32); 4]>,
    profile: Option<Vec<u8>>,
    codes: Option<[u8; 2]>,
}

/// One RGB pixel of 128.
fn picture(chunks: Chunks) -> Vec<u8> {
    let (mut bytes, mut info) = (Vec::new(), png::Info::with_size(1, 1));
    info.color_type = png::ColorType::Rgb;
    info.icc_profile = chunks.profile.map(Into::into);
    info.source_gamma = chunks.gamma.map(ScaledFloat::from_scaled);
    info.source_chromaticities =
        chunks.points.map(|[w, r, g, b]| SourceChromaticities::new(w, r, g, b));
    let mut writer = png::Encoder::with_info(&mut bytes, info).unwrap().write_header().unwrap();
    if let Some([primaries, transfer]) = chunks.codes {
        writer.write_chunk(png::chunk::cICP, &[primaries, transfer, 0, 1]).unwrap();
    }
    writer.write_image_data(&[128; 3]).unwrap();
    drop(writer);
    bytes
}

fn gamma(gamma: u32, points: Option<[(f32, f32); 4]>) -> Chunks {
    Chunks { gamma: Some(gamma), points, ..Chunks::default() }
}

/// Without its codes, so that it is known by its curves and colorants as most profiles are.
fn profile(mut profile: ColorProfile) -> Chunks {
    profile.cicp = None;
    Chunks { profile: profile.encode().ok(), ..Chunks::default() }
}

/// Its primaries and transfer, with `-` for none.
fn tags_of(folder: &Folder, name: &str) -> String {
    let output = folder.pipe(&format!("info {name} --json"), &[]);
    let facts: Value =
        serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    ["primaries", "transfer"].map(|tag| facts[tag].as_str().unwrap_or("-")).join(" ")
}

#[test]
fn each_way_to_state_a_known_colour_is_read_and_written_again() {
    let (folder, plain) = (Folder::for_files(), Chunks::default);
    for (chunks, tags) in [
        (plain(), "- -"),
        (gamma(45_455, None), "- srgb"),
        (gamma(45_455, Some(SRGB)), "bt709 srgb"),
        (gamma(100_000, Some(P3)), "p3 linear"),
        (gamma(50_994, Some(SRGB)), "bt709 bt709"),
        (Chunks { points: Some(P3), ..plain() }, "p3 -"),
        (Chunks { codes: Some([2, 16]), ..gamma(55_556, None) }, "- pq"),
        (Chunks { codes: Some([2, 2]), ..gamma(100_000, None) }, "- linear"),
        (profile(ColorProfile::new_srgb()), "bt709 srgb"),
        (Chunks { gamma: Some(55_556), ..profile(ColorProfile::new_display_p3()) }, "p3 srgb"),
        (Chunks { profile: ColorProfile::new_bt2020_pq().encode().ok(), ..plain() }, "bt2020 pq"),
    ] {
        folder.write("in.png", picture(chunks));
        assert_eq!(tags_of(&folder, "in.png"), tags);
        // HDR is tone-mapped unless it is asked for.
        let keep = if tags.ends_with("pq") { " --transfer pq" } else { "" };
        folder.succeed(&format!("convert in.png out.png{keep}"));
        assert_eq!(tags_of(&folder, "out.png"), tags);
        assert_eq!(decode_png(&folder.read("out.png")).1, [128; 3]);
    }
}

/// By IEC 61966-2-1, linear 128 is sRGB 188, and sRGB 128 is linear 55.
#[test]
fn a_transfer_with_no_primaries_is_converted_and_tagged() {
    let folder = Folder::for_files();
    for (power, transfer, code, value) in [(100_000, "srgb", 13, 188), (45_455, "linear", 8, 55)] {
        folder.write("in.png", picture(gamma(power, None)));
        folder.succeed(&format!("convert in.png out.png --transfer {transfer}"));
        let (info, pixels) = decode_png(&folder.read("out.png"));
        let codes = info.coding_independent_code_points.unwrap();
        assert_eq!(
            (codes.color_primaries, codes.transfer_function, pixels),
            (2, code, vec![value; 3])
        );
    }
}

#[test]
fn an_unknown_colour_is_refused_until_the_user_says_what_to_take_it_for() {
    let (folder, plain) = (Folder::for_files(), Chunks::default);
    for (chunks, why) in [
        (gamma(55_556, None), "gAMA chunk, a power of 1.80"),
        (gamma(45_455, Some(ADOBE)), "primaries of its cHRM chunk"),
        (Chunks { codes: Some([1, 17]), ..plain() }, "transfer of its cICP chunk, code 17"),
        (profile(ColorProfile::new_adobe_rgb()), "primaries of its ICC profile"),
        (Chunks { profile: Some(vec![0; 200]), ..plain() }, "its ICC profile"),
    ] {
        folder.write("in.png", picture(chunks));
        folder.refuse("convert in.png out.png", why);
        folder.succeed("info in.png");
        folder.succeed("convert in.png out.png --in-primaries p3 --in-transfer srgb");
        assert_eq!(tags_of(&folder, "out.png"), "p3 srgb");
    }
}

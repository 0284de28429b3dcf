//! Draws boxes and a logo on decoded video, and saves every tenth frame as `annotated-N.png`.
//!
//! `cargo run --example annotate --features decode,emulator -- clip.mp4`. Without a GPU, add the `ffmpeg` feature,
//! and `emulator` after the clip.

use std::error::Error;
use std::fs::File;

use cuda_video::decode::VideoFile;
use cuda_video::{Context, Converter, Format, Frame, Layer, Rect, Stream, VideoInfo};

const LOGO_SIDE: u32 = 48;
const COLOURS: [[u8; 3]; 3] = [[0, 255, 0], [255, 200, 0], [255, 0, 255]];

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().ok_or("name a clip")?;
    let gpu = match arguments.next().as_deref() {
        Some("emulator") => Context::emulated()?,
        _ => Context::primary(0)?,
    };
    let (stream, converter) = (Stream::new(&gpu)?, Converter::new(&gpu));
    let mut logo = Frame::new(&gpu, VideoInfo::new(Format::Rgba, LOGO_SIDE, LOGO_SIDE)?)?;
    logo.upload(&stream, &(0..LOGO_SIDE * LOGO_SIDE).flat_map(ring).collect::<Vec<_>>())?;

    for (index, frame) in VideoFile::open(&gpu, path)?.enumerate().step_by(10) {
        let mut frame = frame?;
        let info = frame.info();
        let boxes = detections(info, index).zip(COLOURS).flat_map(|(found, [r, g, b])| {
            [Layer::rectangle(found, [r, g, b, 48]), Layer::outline(found, 2, [r, g, b, 255])]
        });
        let corner = Layer::new(&logo).at(8, 8).opacity(0.9);
        converter.compose(&stream, boxes.chain([corner]), &mut frame)?;

        let shown = VideoInfo::new(Format::Rgb, info.width(), info.height())?.or_sdr(info);
        let mut picture = Frame::new(&gpu, shown)?;
        converter.convert(&stream, &frame, &mut picture)?;
        save(&picture, &format!("annotated-{index}.png"))?;
    }
    Ok(())
}

/// Stands in for a model: three boxes that drift to the right, and in time off the edge.
fn detections(frame: VideoInfo, index: usize) -> impl Iterator<Item = Rect> {
    let size = [frame.width(), frame.height()].map(f64::from);
    let pixel = move |x: f64, y: f64| [(x + index as f64 / 200.0) * size[0], y * size[1]];
    let corners = [(0.05, 0.1), (0.25, 0.4), (0.7, 0.3)];
    corners.into_iter().map(move |(x, y)| Rect::around(pixel(x, y), pixel(x + 0.28, y + 0.45)))
}

/// One pixel of a white ring with soft edges.
fn ring(pixel: u32) -> [u8; 4] {
    let [x, y] = [pixel % LOGO_SIDE, pixel / LOGO_SIDE].map(|it| f64::from(it) - 23.5);
    [255, 255, 255, (255.0 * (5.0 - (x.hypot(y) - 18.0).abs())) as u8]
}

fn save(picture: &Frame, name: &str) -> Result<(), Box<dyn Error>> {
    let mut encoder =
        png::Encoder::new(File::create(name)?, picture.info().width(), picture.info().height());
    encoder.set_color(png::ColorType::Rgb);
    let mut file = encoder.write_header()?;
    file.write_image_data(&picture.map_read()?)?;
    println!("wrote {name}");
    Ok(file.finish()?)
}

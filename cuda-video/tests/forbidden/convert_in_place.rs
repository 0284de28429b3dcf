use cuda_video::*;

fn hazard(converter: &Converter, stream: &Stream, mut frame: Frame) {
    let _ = converter.convert(stream, &frame, &mut frame);
}

fn main() {}

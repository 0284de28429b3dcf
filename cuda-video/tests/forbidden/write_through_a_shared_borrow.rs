use cuda_video::*;

fn hazard(stream: &Stream, frame: &Frame) {
    let _ = frame.fill(stream, [0; 4]);
}

fn main() {}

use cuda_video::*;

fn hazard(stream: &Stream, frame: Frame) {
    let _ = stream.on_done(|_| drop(frame.map_read()));
}

fn main() {}

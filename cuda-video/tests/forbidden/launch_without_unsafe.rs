use cuda_video::*;

fn hazard(launch: Launch, stream: &Stream) {
    let _ = launch.queue(stream);
}

fn main() {}

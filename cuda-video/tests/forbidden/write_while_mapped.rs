use cuda_video::*;

fn hazard(stream: &Stream, mut frame: Frame) -> Result<u8> {
    let map = frame.map_read()?;
    frame.fill(stream, [0; 4])?;
    Ok(map[0])
}

fn main() {}

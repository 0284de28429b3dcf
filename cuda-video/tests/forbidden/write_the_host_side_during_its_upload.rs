use cuda_video::*;

fn hazard(stream: &Stream, mut frame: Frame) -> Result<()> {
    let mut map = frame.map_write()?;
    frame.flush(stream)?;
    map[0] = 1;
    Ok(())
}

fn main() {}

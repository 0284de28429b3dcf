use cuda_video::*;

fn hazard(frame: Frame) -> Result<u64> {
    let texture = frame.texture(0, Sampling::Linear)?;
    drop(frame);
    Ok(texture.as_raw())
}

fn main() {}

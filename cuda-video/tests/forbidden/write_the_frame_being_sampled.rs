use cuda_video::*;

fn hazard(kernel: &Kernel, mut frame: Frame) -> Result<()> {
    let texture = frame.texture(0, Sampling::Linear)?;
    let _ = kernel.launch([1; 3], [1; 3]).texture(texture).write(&mut frame);
    Ok(())
}

fn main() {}

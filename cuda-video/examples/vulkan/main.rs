//! Converts NV12 frames straight into a Vulkan buffer. Two timeline semaphores pass the buffer back
//! and forth, so the CPU waits for neither side.

#[cfg(unix)]
mod renderer;

#[cfg(unix)]
fn main() -> cuda_video::Result<()> {
    use cuda_video::external::{
        ExternalMemory, Handover, MemoryOptions, Semaphore, SemaphoreKind, Signal, Wait,
    };
    use cuda_video::{Context, Converter, Format, Frame, Layout, Stream, VideoInfo};

    const FRAMES: u8 = 10;
    let gpu = Context::primary(0)?;
    let (stream, converter, device) =
        (Stream::new(&gpu)?, Converter::new(&gpu), gpu.device().uuid()?);
    let rgba = VideoInfo::new(Format::Rgba, 320, 180)?;

    let vulkan = renderer::Renderer::new(device);
    let (buffer, mut seen) =
        (vulkan.shared(320, 180, None), vulkan.visible(usize::from(FRAMES) * rgba.packed_size()));
    let [vk_ready, vk_free] = [(); 2].map(|()| vulkan.semaphore(ash::vk::SemaphoreType::TIMELINE));

    let options = MemoryOptions { size: buffer.size, dedicated: true, device_uuid: device };
    // SAFETY: the options are the buffer's, and the semaphores below give the two APIs turns.
    let memory = unsafe { ExternalMemory::import(&gpu, vulkan.export_memory(&buffer), options) }?;
    let mut shared = memory.frame(rgba, 0, Layout::packed(rgba))?;
    let ready = Semaphore::import(
        &gpu,
        vulkan.export_semaphore(vk_ready),
        SemaphoreKind::Timeline,
        device,
    )?;
    let free =
        Semaphore::import(&gpu, vulkan.export_semaphore(vk_free), SemaphoreKind::Timeline, device)?;

    let mut camera = Frame::new(&gpu, VideoInfo::new(Format::Nv12, 640, 360)?)?;
    for number in 0..FRAMES {
        let done = u64::from(number);
        camera.fill(&stream, [20 * number, 100, 200, 255])?;
        Handover::new().frame(&mut shared).wait(&stream, &[(&free, Wait::Value(done))])?;
        converter.convert(&stream, &camera, &mut shared)?;
        Handover::new().frame(&mut shared).signal(&stream, &[(&ready, Signal::Value(done + 1))])?;

        let place = (&seen, usize::from(number) * rgba.packed_size());
        vulkan.copy(&buffer, place, false, [Some((vk_ready, done + 1)), Some((vk_free, done + 1))]);
    }

    vulkan.finish();
    for (frame, number) in seen.bytes().chunks(rgba.packed_size()).zip(0u8..) {
        assert!(
            frame
                .chunks(4)
                .all(|pixel| pixel[0].abs_diff(20 * number) <= 2 && pixel[2].abs_diff(200) <= 2)
        );
    }
    println!("Vulkan read {FRAMES} frames");
    Ok(())
}

#[cfg(not(unix))]
fn main() {
    eprintln!("This example exports file descriptors, so it needs Unix.");
}

//! A buffer that CUDA writes and wgpu reads, passed back and forth by two timeline semaphores.

use std::os::fd::{FromRawFd, OwnedFd};

use anyhow::{Context as _, Result};
use ash::{khr, vk};
use cuda_video::external::{
    ExternalMemory, Handover, MemoryOptions, Semaphore, SemaphoreKind, Signal, Wait,
};
use cuda_video::{Context, Converter, Frame, Layout, Stream, VideoInfo};
use wgpu::hal::api::Vulkan;

/// Opens wgpu on CUDA's GPU, with the extension for sharing semaphores, which wgpu leaves off.
pub fn open(gpu: &Context) -> Result<(wgpu::Device, wgpu::Queue)> {
    let (uuid, instance) = (gpu.device().uuid()?, wgpu::Instance::default());
    for adapter in pollster::block_on(instance.enumerate_adapters(wgpu::Backends::VULKAN)) {
        let wanted = wgpu::DeviceDescriptor::default();
        // SAFETY: the adapter is only queried, and the device is opened with the features and limits
        // that wgpu is then told of.
        unsafe {
            let hal = adapter.as_hal::<Vulkan>().context("not a Vulkan adapter")?;
            let mut id = vk::PhysicalDeviceIDProperties::default();
            let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut id);
            hal.shared_instance()
                .raw_instance()
                .get_physical_device_properties2(hal.raw_physical_device(), &mut properties);
            if id.device_uuid == uuid {
                let device = hal.open_with_callback(
                    wanted.required_features,
                    &wanted.required_limits,
                    &wanted.memory_hints,
                    Some(Box::new(|arguments| {
                        arguments.extensions.push(khr::external_semaphore_fd::NAME)
                    })),
                )?;
                drop(hal);
                return Ok(adapter.create_device_from_hal(device, &wanted)?);
            }
        }
    }
    anyhow::bail!("Vulkan does not see CUDA's GPU")
}

enum Side {
    Cuda,
    Wgpu,
}

pub struct Bridge {
    frame: Frame,
    buffer: wgpu::Buffer,
    pitch: u32,
    /// Reaches n when CUDA has written frame n.
    written: (Semaphore, vk::Semaphore),
    /// Reaches n when wgpu has read it.
    read: (Semaphore, vk::Semaphore),
    sent: u64,
    stream: Stream,
    converter: Converter,
    device: wgpu::Device,
}

impl Bridge {
    /// `info` is of one plane, such as RGBA.
    pub fn new(gpu: &Context, device: &wgpu::Device, info: VideoInfo) -> Result<Self> {
        let pitch = Layout::packed(info).planes()[0]
            .row_bytes
            .next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT as usize);
        let (layout, uuid) =
            (Layout::padded(info, pitch, info.height() as usize)?, gpu.device().uuid()?);
        let (size, memory_fd, semaphore_fd) = (
            layout.size() as u64,
            vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD,
            vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD,
        );

        // SAFETY: plain Vulkan calls on wgpu's device. Each descriptor is new, and so ours. wgpu takes
        // over the buffer and its memory, and `drop` destroys the semaphores.
        unsafe {
            let hal = device.as_hal::<Vulkan>().context("not a Vulkan device")?;
            let (instance, raw) = (hal.shared_instance().raw_instance(), hal.raw_device());

            let mut external =
                vk::ExternalMemoryBufferCreateInfo::default().handle_types(memory_fd);
            let create = vk::BufferCreateInfo::default()
                .size(size)
                .usage(vk::BufferUsageFlags::TRANSFER_SRC);
            let buffer = raw.create_buffer(&create.push_next(&mut external), None)?;
            let needs = raw.get_buffer_memory_requirements(buffer);
            let types = instance
                .get_physical_device_memory_properties(hal.raw_physical_device())
                .memory_types;
            let is_local = |i: u32| {
                types[i as usize].property_flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL)
            };
            let index = (0..32)
                .find(|&i| needs.memory_type_bits >> i & 1 == 1 && is_local(i))
                .context("no device memory")?;
            let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(memory_fd);
            let allocate = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(index);
            let memory = raw.allocate_memory(&allocate.push_next(&mut export), None)?;
            raw.bind_buffer_memory(buffer, memory, 0)?;

            let which = vk::MemoryGetFdInfoKHR::default().memory(memory).handle_type(memory_fd);
            let handle = OwnedFd::from_raw_fd(
                khr::external_memory_fd::Device::new(instance, raw).get_memory_fd(&which)?,
            );
            let options =
                MemoryOptions { size: needs.size as usize, dedicated: false, device_uuid: uuid };
            let frame = ExternalMemory::import(gpu, handle, options)?.frame(info, 0, layout)?;

            let timeline = || -> Result<_> {
                let mut kind = vk::SemaphoreTypeCreateInfo::default()
                    .semaphore_type(vk::SemaphoreType::TIMELINE);
                let mut export =
                    vk::ExportSemaphoreCreateInfo::default().handle_types(semaphore_fd);
                let theirs = raw.create_semaphore(
                    &vk::SemaphoreCreateInfo::default().push_next(&mut kind).push_next(&mut export),
                    None,
                )?;
                let which = vk::SemaphoreGetFdInfoKHR::default()
                    .semaphore(theirs)
                    .handle_type(semaphore_fd);
                let handle = OwnedFd::from_raw_fd(
                    khr::external_semaphore_fd::Device::new(instance, raw)
                        .get_semaphore_fd(&which)?,
                );
                Ok((Semaphore::import(gpu, handle, SemaphoreKind::Timeline, uuid)?, theirs))
            };
            let (written, read) = (timeline()?, timeline()?);
            drop(hal);

            let buffer = device.create_buffer_from_hal::<Vulkan>(
                wgpu::hal::vulkan::Buffer::from_raw_managed(buffer, memory, 0, needs.size),
                &wgpu::BufferDescriptor {
                    label: None,
                    size,
                    usage: wgpu::BufferUsages::COPY_SRC,
                    mapped_at_creation: false,
                },
            );
            let (stream, converter) = (Stream::new(gpu)?, Converter::new(gpu));
            Ok(Self {
                frame,
                buffer,
                pitch: pitch as u32,
                written,
                read,
                sent: 0,
                stream,
                converter,
                device: device.clone(),
            })
        }
    }

    /// Converts `source` into `texture`. Later submissions to `queue` see it, and the CPU does not wait.
    pub fn send(
        &mut self,
        source: &Frame,
        queue: &wgpu::Queue,
        texture: &wgpu::Texture,
    ) -> Result<()> {
        Handover::new()
            .frame(&mut self.frame)
            .wait(&self.stream, &[(&self.read.0, Wait::Value(self.sent))])?;
        self.converter.convert(&self.stream, source, &mut self.frame)?;
        Handover::new()
            .frame(&mut self.frame)
            .signal(&self.stream, &[(&self.written.0, Signal::Value(self.sent + 1))])?;
        self.sent += 1;

        let mut encoder = self.device.create_command_encoder(&Default::default());
        let layout =
            wgpu::TexelCopyBufferLayout { bytes_per_row: Some(self.pitch), ..Default::default() };
        encoder.copy_buffer_to_texture(
            wgpu::TexelCopyBufferInfo { buffer: &self.buffer, layout },
            texture.as_image_copy(),
            texture.size(),
        );
        let commands = [self.pass_to(Side::Wgpu)?, encoder.finish(), self.pass_to(Side::Cuda)?];
        {
            // SAFETY: the semaphores live until the device is idle. They go with the next submission.
            let hal = unsafe { queue.as_hal::<Vulkan>() }.context("not a Vulkan queue")?;
            hal.add_wait_semaphore(
                self.written.1,
                Some(self.sent),
                vk::PipelineStageFlags::ALL_COMMANDS,
            );
            hal.add_signal_semaphore(self.read.1, Some(self.sent));
        }
        queue.submit(commands);
        Ok(())
    }

    /// Moves the buffer to or from wgpu's queue family. Without that, Vulkan leaves its bytes undefined.
    /// wgpu has no such barrier, and takes raw commands only in an encoder of their own.
    fn pass_to(&self, side: Side) -> Result<wgpu::CommandBuffer> {
        let mut encoder = self.device.create_command_encoder(&Default::default());
        // SAFETY: one barrier goes into an open command buffer, and is submitted with the copy, which
        // keeps the buffer alive.
        unsafe {
            let (hal, buffer) = (self.device.as_hal::<Vulkan>(), self.buffer.as_hal::<Vulkan>());
            let (hal, buffer) = hal.zip(buffer).context("not a Vulkan device")?;
            let (ours, every_stage) =
                (hal.queue_family_index(), vk::PipelineStageFlags::ALL_COMMANDS);
            let (from, to) = match side {
                Side::Wgpu => (vk::QUEUE_FAMILY_EXTERNAL, ours),
                Side::Cuda => (ours, vk::QUEUE_FAMILY_EXTERNAL),
            };
            let barrier = vk::BufferMemoryBarrier::default()
                .buffer(buffer.raw_handle())
                .size(vk::WHOLE_SIZE)
                .dst_access_mask(vk::AccessFlags::TRANSFER_READ)
                .src_queue_family_index(from)
                .dst_queue_family_index(to);
            // It holds a lock that the encoder may want.
            drop(buffer);
            let commands = encoder.as_hal_mut::<Vulkan, _, _>(|it| it.map(|it| it.raw_handle()));
            hal.raw_device().cmd_pipeline_barrier(
                commands.context("not a Vulkan encoder")?,
                every_stage,
                every_stage,
                vk::DependencyFlags::empty(),
                &[],
                &[barrier],
                &[],
            );
        }
        Ok(encoder.finish())
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        let idle = self.device.poll(wgpu::PollType::wait_indefinitely()).is_ok();
        // SAFETY: no submission is using them. CUDA's imports hold their own references.
        unsafe {
            if let Some(hal) = self.device.as_hal::<Vulkan>().filter(|_| idle) {
                [self.written.1, self.read.1]
                    .into_iter()
                    .for_each(|semaphore| hal.raw_device().destroy_semaphore(semaphore, None));
            }
        }
    }
}

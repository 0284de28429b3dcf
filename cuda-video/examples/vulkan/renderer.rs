//! The Vulkan side, kept to what sharing needs: exportable memory and semaphores, and a queue that
//! copies. The library's tests use it too. Objects live until the device is destroyed.

#![allow(dead_code, reason = "the example and the tests each use part of it")]
#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each is a Vulkan call on live objects of one device"
)]

use std::os::fd::{FromRawFd, OwnedFd};

use ash::{khr, vk};

const FD: vk::ExternalMemoryHandleTypeFlags = vk::ExternalMemoryHandleTypeFlags::OPAQUE_FD;
const EVERY_STAGE: vk::PipelineStageFlags = vk::PipelineStageFlags::ALL_COMMANDS;

/// What CUDA shares with Vulkan.
#[derive(Clone, Copy)]
pub(crate) enum Target {
    Buffer(vk::Buffer),
    Image(vk::Image),
}

pub(crate) struct Shared {
    pub(crate) target: Target,
    pub(crate) memory: vk::DeviceMemory,
    pub(crate) size: usize,
    extent: vk::Extent3D,
}

/// A buffer that the CPU can see.
pub(crate) struct Visible {
    buffer: vk::Buffer,
    address: usize,
    len: usize,
}

impl Visible {
    /// The queue is not using it.
    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        unsafe { std::slice::from_raw_parts_mut(self.address as *mut u8, self.len) }
    }
}

pub(crate) struct Renderer {
    instance: ash::Instance,
    physical: vk::PhysicalDevice,
    device: ash::Device,
    pool: vk::CommandPool,
}

impl Renderer {
    /// Opens the GPU with this UUID. On NVIDIA's, the first queue family can do everything.
    pub(crate) fn new(uuid: [u8; 16]) -> Self {
        unsafe {
            let entry =
                Box::leak(Box::new(ash::Entry::load().expect("the Vulkan loader is installed")));
            let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_2);
            let instance = entry
                .create_instance(
                    &vk::InstanceCreateInfo::default().application_info(&application),
                    None,
                )
                .unwrap();
            let has_uuid = |&physical: &vk::PhysicalDevice| {
                let mut id = vk::PhysicalDeviceIDProperties::default();
                instance.get_physical_device_properties2(
                    physical,
                    &mut vk::PhysicalDeviceProperties2::default().push_next(&mut id),
                );
                id.device_uuid == uuid
            };
            let physical = instance
                .enumerate_physical_devices()
                .unwrap()
                .into_iter()
                .find(has_uuid)
                .expect("Vulkan sees the GPU");

            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let extensions =
                [khr::external_memory_fd::NAME.as_ptr(), khr::external_semaphore_fd::NAME.as_ptr()];
            let mut features =
                vk::PhysicalDeviceVulkan12Features::default().timeline_semaphore(true);
            let create = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions)
                .push_next(&mut features);
            let device = instance.create_device(physical, &create, None).unwrap();
            let pool =
                device.create_command_pool(&vk::CommandPoolCreateInfo::default(), None).unwrap();
            Self { instance, physical, device, pool }
        }
    }

    pub(crate) fn semaphore(&self, kind: vk::SemaphoreType) -> vk::Semaphore {
        let mut kind = vk::SemaphoreTypeCreateInfo::default().semaphore_type(kind);
        let mut export = vk::ExportSemaphoreCreateInfo::default()
            .handle_types(vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD);
        unsafe {
            self.device.create_semaphore(
                &vk::SemaphoreCreateInfo::default().push_next(&mut kind).push_next(&mut export),
                None,
            )
        }
        .unwrap()
    }

    pub(crate) fn export_semaphore(&self, semaphore: vk::Semaphore) -> OwnedFd {
        let which = vk::SemaphoreGetFdInfoKHR::default()
            .semaphore(semaphore)
            .handle_type(vk::ExternalSemaphoreHandleTypeFlags::OPAQUE_FD);
        unsafe {
            OwnedFd::from_raw_fd(
                khr::external_semaphore_fd::Device::new(&self.instance, &self.device)
                    .get_semaphore_fd(&which)
                    .unwrap(),
            )
        }
    }

    pub(crate) fn export_memory(&self, shared: &Shared) -> OwnedFd {
        let which = vk::MemoryGetFdInfoKHR::default().memory(shared.memory).handle_type(FD);
        unsafe {
            OwnedFd::from_raw_fd(
                khr::external_memory_fd::Device::new(&self.instance, &self.device)
                    .get_memory_fd(&which)
                    .unwrap(),
            )
        }
    }

    /// A dedicated allocation for one RGBA frame, as a tiled image with that usage besides copies, or as a
    /// buffer with no padding.
    pub(crate) fn shared(
        &self,
        width: u32,
        height: u32,
        image: Option<vk::ImageUsageFlags>,
    ) -> Shared {
        let (extent, device) = (vk::Extent3D { width, height, depth: 1 }, &self.device);
        let mut dedicated = vk::MemoryDedicatedAllocateInfo::default();
        unsafe {
            let (target, needs) = if let Some(usage) = image {
                let mut external = vk::ExternalMemoryImageCreateInfo::default().handle_types(FD);
                let create = vk::ImageCreateInfo::default()
                    .image_type(vk::ImageType::TYPE_2D)
                    .format(vk::Format::R8G8B8A8_UNORM)
                    .extent(extent)
                    .mip_levels(1)
                    .array_layers(1)
                    .samples(vk::SampleCountFlags::TYPE_1)
                    .usage(
                        vk::ImageUsageFlags::TRANSFER_SRC
                            | vk::ImageUsageFlags::TRANSFER_DST
                            | usage,
                    );
                dedicated.image =
                    device.create_image(&create.push_next(&mut external), None).unwrap();
                (
                    Target::Image(dedicated.image),
                    device.get_image_memory_requirements(dedicated.image),
                )
            } else {
                let mut external = vk::ExternalMemoryBufferCreateInfo::default().handle_types(FD);
                dedicated.buffer = device
                    .create_buffer(
                        &buffer_of((4 * width * height) as usize).push_next(&mut external),
                        None,
                    )
                    .unwrap();
                (
                    Target::Buffer(dedicated.buffer),
                    device.get_buffer_memory_requirements(dedicated.buffer),
                )
            };
            let mut export = vk::ExportMemoryAllocateInfo::default().handle_types(FD);
            let allocate = self
                .allocation(needs, vk::MemoryPropertyFlags::DEVICE_LOCAL)
                .push_next(&mut export)
                .push_next(&mut dedicated);
            let memory = device.allocate_memory(&allocate, None).unwrap();
            match target {
                Target::Buffer(buffer) => device.bind_buffer_memory(buffer, memory, 0).unwrap(),
                Target::Image(image) => device.bind_image_memory(image, memory, 0).unwrap(),
            }
            self.submit(None, None, |commands| {
                self.pass(
                    commands,
                    target,
                    vk::ImageLayout::UNDEFINED,
                    0,
                    vk::QUEUE_FAMILY_EXTERNAL,
                )
            });
            self.finish();
            Shared { target, memory, size: needs.size as usize, extent }
        }
    }

    pub(crate) fn visible(&self, len: usize) -> Visible {
        let flags = vk::MemoryPropertyFlags::HOST_VISIBLE
            | vk::MemoryPropertyFlags::HOST_COHERENT
            | vk::MemoryPropertyFlags::HOST_CACHED;
        unsafe {
            let buffer = self.device.create_buffer(&buffer_of(len), None).unwrap();
            let memory = self
                .device
                .allocate_memory(
                    &self.allocation(self.device.get_buffer_memory_requirements(buffer), flags),
                    None,
                )
                .unwrap();
            self.device.bind_buffer_memory(buffer, memory, 0).unwrap();
            let address = self
                .device
                .map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())
                .unwrap() as usize;
            Visible { buffer, address, len }
        }
    }

    /// Between a wait and a signal, copies `shared` to the bytes at `offset` of `host`, or with `fill`
    /// the other way.
    pub(crate) fn copy(
        &self,
        shared: &Shared,
        (host, offset): (&Visible, usize),
        fill: bool,
        [wait, signal]: [Option<(vk::Semaphore, u64)>; 2],
    ) {
        let (device, extent, offset, general) =
            (&self.device, shared.extent, offset as u64, vk::ImageLayout::GENERAL);
        let size = u64::from(4 * extent.width * extent.height);
        let layer = vk::ImageSubresourceLayers::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .layer_count(1);
        let region = [vk::BufferImageCopy::default()
            .buffer_offset(offset)
            .image_subresource(layer)
            .image_extent(extent)];
        self.submit(wait, signal, |commands| unsafe {
            self.pass(commands, shared.target, general, vk::QUEUE_FAMILY_EXTERNAL, 0);
            match (shared.target, fill) {
                (Target::Image(image), true) => {
                    device.cmd_copy_buffer_to_image(commands, host.buffer, image, general, &region)
                }
                (Target::Image(image), false) => {
                    device.cmd_copy_image_to_buffer(commands, image, general, host.buffer, &region)
                }
                (Target::Buffer(buffer), true) => device.cmd_copy_buffer(
                    commands,
                    host.buffer,
                    buffer,
                    &[vk::BufferCopy { src_offset: offset, dst_offset: 0, size }],
                ),
                (Target::Buffer(buffer), false) => device.cmd_copy_buffer(
                    commands,
                    buffer,
                    host.buffer,
                    &[vk::BufferCopy { src_offset: 0, dst_offset: offset, size }],
                ),
            }
            self.pass(commands, shared.target, general, 0, vk::QUEUE_FAMILY_EXTERNAL);
        });
    }

    pub(crate) fn submit(
        &self,
        wait: Option<(vk::Semaphore, u64)>,
        signal: Option<(vk::Semaphore, u64)>,
        record: impl FnOnce(vk::CommandBuffer),
    ) {
        let [(waits, wait_values), (signals, signal_values)]: [(Vec<_>, Vec<_>); 2] =
            [wait, signal].map(|it| it.into_iter().unzip());
        let mut values = vk::TimelineSemaphoreSubmitInfo::default()
            .wait_semaphore_values(&wait_values)
            .signal_semaphore_values(&signal_values);
        let stages = vec![EVERY_STAGE; waits.len()];
        unsafe {
            let one = vk::CommandBufferAllocateInfo::default()
                .command_pool(self.pool)
                .command_buffer_count(1);
            let commands = self.device.allocate_command_buffers(&one).unwrap();
            self.device
                .begin_command_buffer(commands[0], &vk::CommandBufferBeginInfo::default())
                .unwrap();
            record(commands[0]);
            self.device.end_command_buffer(commands[0]).unwrap();
            let submit = vk::SubmitInfo::default()
                .wait_semaphores(&waits)
                .wait_dst_stage_mask(&stages)
                .command_buffers(&commands)
                .signal_semaphores(&signals);
            self.device
                .queue_submit(
                    self.device.get_device_queue(0, 0),
                    &[submit.push_next(&mut values)],
                    vk::Fence::null(),
                )
                .unwrap();
        }
    }

    pub(crate) fn finish(&self) {
        unsafe { self.device.device_wait_idle() }.unwrap();
    }

    /// Passes the target between our queue family and the outside, and makes all writes visible.
    fn pass(
        &self,
        commands: vk::CommandBuffer,
        target: Target,
        layout: vk::ImageLayout,
        from: u32,
        to: u32,
    ) {
        let all = vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE;
        let (mut buffers, mut images) = (Vec::new(), Vec::new());
        match target {
            Target::Buffer(buffer) => buffers.push(vk::BufferMemoryBarrier {
                src_access_mask: all,
                dst_access_mask: all,
                src_queue_family_index: from,
                dst_queue_family_index: to,
                ..vk::BufferMemoryBarrier::default().buffer(buffer).size(vk::WHOLE_SIZE)
            }),
            Target::Image(image) => images.push(vk::ImageMemoryBarrier {
                src_access_mask: all,
                dst_access_mask: all,
                src_queue_family_index: from,
                dst_queue_family_index: to,
                subresource_range: vk::ImageSubresourceRange::default()
                    .aspect_mask(vk::ImageAspectFlags::COLOR)
                    .level_count(1)
                    .layer_count(1),
                ..vk::ImageMemoryBarrier::default()
                    .image(image)
                    .old_layout(layout)
                    .new_layout(vk::ImageLayout::GENERAL)
            }),
        }
        let host = [vk::MemoryBarrier::default()
            .src_access_mask(all)
            .dst_access_mask(vk::AccessFlags::HOST_READ)];
        let later = EVERY_STAGE | vk::PipelineStageFlags::HOST;
        unsafe {
            self.device.cmd_pipeline_barrier(
                commands,
                EVERY_STAGE,
                later,
                vk::DependencyFlags::empty(),
                &host,
                &buffers,
                &images,
            )
        };
    }

    fn allocation(
        &self,
        needs: vk::MemoryRequirements,
        flags: vk::MemoryPropertyFlags,
    ) -> vk::MemoryAllocateInfo<'static> {
        let types = unsafe { self.instance.get_physical_device_memory_properties(self.physical) }
            .memory_types;
        let index = (0..32).find(|&i| {
            needs.memory_type_bits >> i & 1 == 1 && types[i as usize].property_flags.contains(flags)
        });
        vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(index.unwrap())
    }
}

fn buffer_of(len: usize) -> vk::BufferCreateInfo<'static> {
    vk::BufferCreateInfo::default()
        .size(len as u64)
        .usage(vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST)
}

impl Drop for Renderer {
    fn drop(&mut self) {
        self.finish();
        unsafe {
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}

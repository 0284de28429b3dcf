//! Feeds NV12 frames to a wgpu texture with no host copy, renders each through a shader, and checks
//! what was rendered against the same conversion read back through CUDA.

mod bridge;

use anyhow::{Result, ensure};
use cuda_video::{Context, Converter, Format, Frame, Stream, VideoInfo};

const WIDTH: u32 = 320;
const HEIGHT: u32 = 180;
const FRAMES: usize = 100;

const INVERT: &str = "
@group(0) @binding(0) var video: texture_2d<f32>;

@vertex fn corner(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
    return vec4f(f32(i & 1) * 4 - 1, f32(i & 2) * 2 - 1, 0, 1);
}

@fragment fn invert(@builtin(position) at: vec4f) -> @location(0) vec4f {
    return 1 - textureLoad(video, vec2u(at.xy), 0);
}";

fn main() -> Result<()> {
    let gpu = Context::primary(0)?;
    let (device, queue) = bridge::open(&gpu)?;
    let (nv12, rgba) =
        (VideoInfo::new(Format::Nv12, 640, 360)?, VideoInfo::new(Format::Rgba, WIDTH, HEIGHT)?);
    let mut bridge = bridge::Bridge::new(&gpu, &device, rgba)?;

    let video =
        texture(&device, wgpu::TextureUsages::COPY_DST | wgpu::TextureUsages::TEXTURE_BINDING);
    let target =
        texture(&device, wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC);
    let pipeline = pipeline(&device);
    let bindings = device.create_bind_group(&wgpu::BindGroupDescriptor {
        label: None,
        layout: &pipeline.get_bind_group_layout(0),
        entries: &[wgpu::BindGroupEntry {
            binding: 0,
            resource: wgpu::BindingResource::TextureView(&video.create_view(&Default::default())),
        }],
    });
    let rendered = device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: (FRAMES * rgba.packed_size()) as u64,
        usage: wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ,
        mapped_at_creation: false,
    });

    let (stream, mut camera) = (Stream::new(&gpu)?, Frame::new(&gpu, nv12)?);
    let picture = |number: usize| {
        (0..nv12.packed_size()).map(|i| (i / 7 + i / 640 + 3 * number) as u8).collect::<Vec<_>>()
    };
    for number in 0..FRAMES {
        camera.upload(&stream, &picture(number))?;
        bridge.send(&camera, &queue, &video)?;

        let mut encoder = device.create_command_encoder(&Default::default());
        let view = target.create_view(&Default::default());
        let attachment = wgpu::RenderPassColorAttachment {
            view: &view,
            depth_slice: None,
            resolve_target: None,
            ops: Default::default(),
        };
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(attachment)],
            ..Default::default()
        });
        pass.set_pipeline(&pipeline);
        pass.set_bind_group(0, &bindings, &[]);
        pass.draw(0..3, 0..1);
        drop(pass);
        let layout = wgpu::TexelCopyBufferLayout {
            offset: (number * rgba.packed_size()) as u64,
            bytes_per_row: Some(4 * WIDTH),
            rows_per_image: None,
        };
        encoder.copy_texture_to_buffer(
            target.as_image_copy(),
            wgpu::TexelCopyBufferInfo { buffer: &rendered, layout },
            target.size(),
        );
        queue.submit([encoder.finish()]);
    }

    rendered.map_async(wgpu::MapMode::Read, .., drop);
    device.poll(wgpu::PollType::wait_indefinitely())?;
    let (converter, mut sent) = (Converter::new(&gpu), Frame::new(&gpu, rgba)?);
    for (number, seen) in rendered.get_mapped_range(..)?.chunks(rgba.packed_size()).enumerate() {
        camera.upload(&stream, &picture(number))?;
        converter.convert(&stream, &camera, &mut sent)?;
        ensure!(
            sent.map_read()?.iter().map(|byte| !byte).eq(seen.iter().copied()),
            "frame {number} differs"
        );
    }
    println!("wgpu rendered {FRAMES} frames exactly");
    Ok(())
}

fn texture(device: &wgpu::Device, usage: wgpu::TextureUsages) -> wgpu::Texture {
    device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: WIDTH, height: HEIGHT, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format: wgpu::TextureFormat::Rgba8Unorm,
        usage,
        view_formats: &[],
        texture_binding_view_dimension: None,
    })
}

fn pipeline(device: &wgpu::Device) -> wgpu::RenderPipeline {
    let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor {
        label: None,
        source: wgpu::ShaderSource::Wgsl(INVERT.into()),
    });
    let targets = &[Some(wgpu::TextureFormat::Rgba8Unorm.into())];
    device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
        label: None,
        layout: None,
        vertex: wgpu::VertexState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            buffers: &[],
        },
        fragment: Some(wgpu::FragmentState {
            module,
            entry_point: None,
            compilation_options: Default::default(),
            targets,
        }),
        primitive: Default::default(),
        depth_stencil: None,
        multisample: Default::default(),
        multiview_mask: None,
        cache: None,
    })
}

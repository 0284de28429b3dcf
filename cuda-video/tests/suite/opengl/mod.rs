//! OpenGL: NVIDIA's on a GPU, and else Mesa's, with the emulator moving the bytes.

#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "GL calls on live objects of the current context"
)]

mod scene;

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use cuda_video::emulator::Config;
use cuda_video::gl::{self, DeviceList, Gl, Headless, MapFlags, RegisterFlags, RowOrder, Textures};
use cuda_video::{ErrorKind, Format, Layout};
use glow::{HasContext, PixelPackData, PixelUnpackData};

use self::scene::{Scene, in_scene, with_emulated_scene, with_scene};
use crate::faults::sweep;
use crate::support::picture::Picture;
use crate::support::{Delay, Rig, info, numbered, on_emulator, reference, tagged};

#[test]
#[ignore = "needs EGL"]
fn a_shader_sees_a_thousand_frames_and_cuda_sees_what_it_draws() {
    with_scene(|scene| {
        let (Scene { rig, gl, glow }, rgba) = (scene, info(Format::Rgba, 50, 19));
        let ([uploads, reads], (objects, mut textures)) = (rig.streams(), scene.textures(gl, rgba));
        let mut target = unsafe {
            gl.register_renderbuffer(scene.inverting_shader(50, 19), RegisterFlags::READ_ONLY)
        }
        .unwrap();
        let (mut source, mut result, delay) =
            (rig.frame(rgba), rig.frame(rgba), Delay::new(&rig.gpu));
        for number in 0..1000 {
            let sent = numbered(number, rgba.packed_size());
            if number % 100 == 0 {
                [&uploads, &reads].into_iter().for_each(|stream| delay.queue(stream, 5));
            }
            source.upload(&uploads, &sent).unwrap();
            textures.write(&rig.stream, &source, RowOrder::TopFirst).unwrap();
            unsafe {
                glow.bind_texture(glow::TEXTURE_2D, Some(objects[0]));
                glow.draw_arrays(glow::TRIANGLES, 0, 3);
            }
            gl.map(&rig.stream, [&mut target], |[mut target]| {
                target.image()?.read(&reads, &mut result, 0)
            })
            .unwrap();

            let (inverse, mut drawn): (Vec<_>, _) =
                (sent.iter().map(|byte| !byte).collect(), vec![0; sent.len()]);
            unsafe {
                glow.read_pixels(
                    0,
                    0,
                    50,
                    19,
                    glow::RGBA,
                    glow::UNSIGNED_BYTE,
                    PixelPackData::Slice(Some(&mut drawn)),
                )
            };
            assert!(drawn == inverse && *result.map_read().unwrap() == inverse, "frame {number}");
        }
    });
}

#[test]
#[ignore = "needs EGL"]
fn planes_go_both_ways_with_or_without_interop() {
    with_scene(|scene| {
        let rig = scene.rig;
        for (gl, format) in [scene.gl.clone(), scene.gl.without_interop()].iter().flat_map(|gl| {
            [Format::Nv12, Format::P010, Format::I420P10, Format::Bgra].map(|format| (gl, format))
        }) {
            let info = info(format, 21, if format == Format::P010 { 9 } else { 10 });
            let bytes = Picture::noise(info, &mut fastrand::Rng::with_seed(1)).to_bytes();
            let ((objects, mut textures), mut back) = (scene.textures(gl, info), rig.frame(info));
            let layout = Layout::packed(info);
            let rows = layout.planes().iter().flat_map(|plane| {
                bytes[plane.offset..][..plane.rows * plane.pitch].rchunks(plane.pitch)
            });
            let flipped: Vec<_> = rows.flatten().copied().collect();
            for (order, expected) in
                [(RowOrder::TopFirst, &bytes), (RowOrder::BottomFirst, &flipped)]
            {
                textures.write(&rig.stream, &rig.frame_of(info, &bytes), order).unwrap();
                assert_eq!(scene.contents(&objects, info), *expected, "{format} {order:?}");
                textures.read(&rig.stream, &mut back, order).unwrap();
                assert_eq!(*back.map_read().unwrap(), bytes, "{format} {order:?}");
            }
        }
    });
}

#[test]
#[ignore = "needs EGL"]
fn rows_keep_their_order_unless_flipped_and_frames_are_converted_on_the_way() {
    with_scene(|scene| {
        let (rig, gray, rgba) = (scene.rig, info(Format::Gray8, 1, 3), info(Format::Rgba, 9, 5));
        let nv12 = tagged(
            info(Format::Nv12, 20, 12),
            cuda_video::Matrix::Bt709,
            cuda_video::Range::Full,
            cuda_video::Siting::Left,
        );
        let picture = Picture::noise(nv12, &mut fastrand::Rng::with_seed(2));
        for gl in [&scene.gl, &scene.gl.without_interop()] {
            let (objects, mut textures) = scene.textures(gl, gray);
            for (order, expected) in
                [(RowOrder::TopFirst, [10, 20, 30]), (RowOrder::BottomFirst, [30, 20, 10])]
            {
                textures.write(&rig.stream, &rig.frame_of(gray, &[10, 20, 30]), order).unwrap();
                assert_eq!(scene.contents(&objects, gray), expected);
            }
            let (objects, mut textures) = scene.textures(gl, rgba);
            textures
                .write(&rig.stream, &rig.frame_of(nv12, &picture.to_bytes()), RowOrder::TopFirst)
                .unwrap();
            reference::check(&picture, rgba, &scene.contents(&objects, rgba));
        }
    });
}

#[test]
#[ignore = "needs EGL"]
fn the_host_route_ignores_and_keeps_the_callers_pixel_state() {
    with_scene(|scene @ Scene { rig, glow, .. }| {
        let gray = info(Format::Gray8, 3, 2);
        let ((_, mut textures), mut back) =
            (scene.textures(&scene.gl.without_interop(), gray), rig.frame(gray));
        let settings = [
            (glow::UNPACK_ROW_LENGTH, 99),
            (glow::UNPACK_ALIGNMENT, 8),
            (glow::PACK_SKIP_ROWS, 7),
            (glow::PACK_ALIGNMENT, 8),
        ];
        unsafe {
            let (buffer, other) = (glow.create_buffer().ok(), scene.texture(glow::R8, 1, 1));
            [glow::PIXEL_PACK_BUFFER, glow::PIXEL_UNPACK_BUFFER]
                .into_iter()
                .for_each(|target| glow.bind_buffer(target, buffer));
            settings.into_iter().for_each(|(name, value)| glow.pixel_store_i32(name, value));
            textures
                .write(&rig.stream, &rig.frame_of(gray, &[1, 2, 3, 4, 5, 6]), RowOrder::TopFirst)
                .unwrap();
            textures.read(&rig.stream, &mut back, RowOrder::TopFirst).unwrap();
            assert_eq!(settings.map(|(name, _)| (name, glow.get_parameter_i32(name))), settings);
            assert_eq!(glow.get_parameter_buffer(glow::PIXEL_UNPACK_BUFFER_BINDING), buffer);
            assert_eq!(
                (glow.get_parameter_texture(glow::TEXTURE_BINDING_2D), glow.get_error()),
                (Some(other), glow::NO_ERROR)
            );
        }
        assert_eq!(*back.map_read().unwrap(), [1, 2, 3, 4, 5, 6]);
    });
}

#[test]
#[ignore = "needs EGL"]
fn conversion_writes_straight_into_a_buffer_and_the_unmap_joins_every_stream() {
    with_scene(|scene @ Scene { rig, gl, .. }| {
        let ([other], delay, gray, rgb) = (
            rig.streams(),
            Delay::new(&rig.gpu),
            info(Format::Gray8, 2, 1),
            info(Format::Rgb, 2, 1),
        );
        let mut from = unsafe {
            gl.register_buffer(
                scene.buffer(&[10, 20]),
                gray,
                Layout::packed(gray),
                RegisterFlags::READ_ONLY,
            )
        }
        .unwrap();
        let mut to = unsafe {
            gl.register_buffer(
                scene.buffer(&[0; 6]),
                rgb,
                Layout::packed(rgb),
                RegisterFlags::WRITE_DISCARD,
            )
        }
        .unwrap();
        for milliseconds in [0, 30] {
            unsafe { scene.glow.buffer_sub_data_u8_slice(glow::ARRAY_BUFFER, 0, &[0; 6]) };
            let convert = |[mut from, mut to]: [gl::Mapped<'_>; 2]| {
                assert!(from.view_mut().is_err() && from.image().is_err());
                delay.queue(&other, milliseconds);
                rig.converter.convert(&other, from.view()?, to.view_mut()?)
            };
            gl.map(&rig.stream, [&mut from, &mut to], convert).unwrap();
            assert_eq!(scene.buffer_contents(6), [10, 10, 10, 20, 20, 20]);
        }
    });
}

#[test]
#[ignore = "needs EGL"]
fn a_map_ends_whatever_the_caller_forgets_or_panics_with() {
    with_scene(|scene @ Scene { rig, gl, .. }| {
        let gray = info(Format::Gray8, 4, 1);
        let mut buffer = unsafe {
            gl.register_buffer(
                scene.buffer(&[0; 4]),
                gray,
                Layout::packed(gray),
                RegisterFlags::empty(),
            )
        }
        .unwrap();
        let fill_and_panic = |[mut buffer]: [gl::Mapped<'_>; 1]| -> cuda_video::Result<()> {
            buffer.view_mut()?.fill(&rig.stream, [7; 4])?;
            #[allow(clippy::forget_non_drop)]
            std::mem::forget(buffer);
            resume_unwind(Box::new(()))
        };
        assert!(
            catch_unwind(AssertUnwindSafe(|| gl.map(&rig.stream, [&mut buffer], fill_and_panic)))
                .is_err()
        );
        assert_eq!(scene.buffer_contents(4), [7; 4]);

        buffer.set_map_flags(MapFlags::ReadOnly).unwrap();
        assert!(
            gl.map(&rig.stream, [&mut buffer], |[mut buffer]| buffer.view_mut().map(drop)).is_err()
        );
        let mut short = unsafe {
            gl.register_buffer(
                scene.buffer(&[0; 3]),
                gray,
                Layout::packed(gray),
                RegisterFlags::empty(),
            )
        }
        .unwrap();
        for _unmapped_again in 0..2 {
            assert!(
                gl.map(&rig.stream, [&mut buffer, &mut short], |_| Ok(()))
                    .unwrap_err()
                    .to_string()
                    .contains("has 3 bytes")
            );
        }
    });
}

#[test]
#[ignore = "needs EGL"]
fn rgb8_has_four_channels_and_packed_formats_do_not_register() {
    with_scene(|scene @ Scene { rig, gl, glow }| {
        let register = |format| unsafe {
            gl.register_texture(
                scene.texture(format, 1, 1).0.get(),
                glow::TEXTURE_2D,
                RegisterFlags::empty(),
            )
        };
        assert!(register(glow::RGB10_A2).is_err());
        let (mut rgb8, mut rgba) =
            (register(glow::RGB8).unwrap(), rig.frame(info(Format::Rgba, 1, 1)));
        unsafe {
            glow.tex_sub_image_2d(
                glow::TEXTURE_2D,
                0,
                0,
                0,
                1,
                1,
                glow::RGB,
                glow::UNSIGNED_BYTE,
                PixelUnpackData::Slice(Some(&[1, 2, 3])),
            )
        };
        let read = |[mut texture]: [gl::Mapped<'_>; 1]| {
            let error = texture
                .image()?
                .read(&rig.stream, &mut rig.frame(info(Format::Gray8, 1, 1)), 0)
                .unwrap_err();
            assert!(
                error.to_string().contains("the image is 1x1 with 4 channels of 8 bits"),
                "{error}"
            );
            texture.image()?.read(&rig.stream, &mut rgba, 0)
        };
        gl.map(&rig.stream, [&mut rgb8], read).unwrap();
        assert_eq!(rgba.map_read().unwrap()[..3], [1, 2, 3]);
    });
}

#[test]
#[ignore = "needs EGL"]
fn an_image_can_be_written_under_every_flag_but_read_only() {
    with_scene(|scene @ Scene { rig, gl, .. }| {
        let gray = info(Format::Gray8, 2, 1);
        for (name, flags) in RegisterFlags::all().iter_names() {
            let (object, frame) = (scene.texture(glow::R8, 2, 1), rig.frame_of(gray, &[3, 4]));
            let mut texture =
                unsafe { gl.register_texture(object.0.get(), glow::TEXTURE_2D, flags) }.unwrap();
            if flags == RegisterFlags::SURFACE {
                texture.set_map_flags(MapFlags::WriteDiscard).unwrap();
            }
            let written = gl.map(&rig.stream, [&mut texture], |[mut texture]| {
                texture.image()?.write(&rig.stream, &frame, 0)
            });
            assert_eq!(written.is_err(), flags == RegisterFlags::READ_ONLY, "{name}: {written:?}");
            assert!(written.is_err() || scene.contents(&[object], gray) == [3, 4], "{name}");
        }
    });
}

#[test]
#[ignore = "needs EGL"]
fn another_kind_of_texture_is_not_mistaken_for_the_bound_one() {
    with_scene(|scene @ Scene { gl, glow, .. }| unsafe {
        let rectangle = glow.create_texture().unwrap();
        glow.bind_texture(glow::TEXTURE_RECTANGLE, Some(rectangle));
        scene.texture(glow::RGBA8, 4, 4);
        for name in [rectangle.0.get(), 0] {
            let error = Textures::new(&gl.without_interop(), info(Format::Rgba, 4, 4), &[name])
                .unwrap_err();
            assert_eq!(error.to_string(), format!("{name} does not name a GL_TEXTURE_2D"));
        }
    });
}

#[test]
#[ignore = "needs EGL"]
fn a_thousand_frames_take_two_registrations_one_map_each_and_no_allocation_or_wait() {
    with_emulated_scene(|scene, emulator| {
        let (rig, nv12) = (scene.rig, info(Format::Nv12, 8, 4));
        let (frame, (_, mut textures)) = (rig.frame(nv12), scene.textures(&scene.gl, nv12));
        (0..1000).for_each(|_| textures.write(&rig.stream, &frame, RowOrder::TopFirst).unwrap());
        let calls = [
            "cuGraphicsGLRegisterImage",
            "cuGraphicsMapResources",
            "cuMemAlloc_v2",
            "cuEventSynchronize",
            "cuEventQuery",
        ];
        assert_eq!(calls.map(|name| emulator.calls(name)), [2, 1000, 1, 0, 0]);
    });
}

#[test]
#[ignore = "needs EGL"]
fn the_device_behind_the_context_is_found() {
    with_scene(|Scene { rig, gl, .. }| {
        gl.probe().unwrap();
        for list in [DeviceList::All, DeviceList::CurrentFrame, DeviceList::NextFrame] {
            assert_eq!(gl::devices(rig.gpu.driver(), list).unwrap(), [rig.gpu.device().clone()]);
        }
    });
}

#[test]
#[ignore = "needs EGL"]
fn a_probe_names_a_renderer_that_cuda_cannot_share_with() {
    for (gl_interop, ordinal, why) in [
        (false, 0, "cannot share memory"),
        (true, 1, "which is GPU 0, and the CUDA context is on GPU 1"),
    ] {
        let mut config = Config::default();
        (config.devices, config.gl_interop) = (2, gl_interop);
        on_emulator(config, |driver, _| {
            let device = driver.device(ordinal).unwrap();
            assert_eq!(Headless::new(&device).unwrap_err().kind(), ErrorKind::Unsupported);
            let (rig, headless) = (Rig::new(&device), Headless::any().unwrap());
            in_scene(&rig, &headless, |Scene { gl, .. }| {
                let error = gl.probe().unwrap_err().to_string();
                assert!(error.contains(gl.renderer()) && error.contains(why), "{error}");
                assert_eq!(
                    unsafe { gl.register_renderbuffer(1, RegisterFlags::empty()) }
                        .unwrap_err()
                        .to_string(),
                    error
                );
            });
            std::thread::scope(|scope| {
                let addresses = std::sync::Mutex::new(std::collections::HashMap::new());
                let record = |name: &std::ffi::CStr| {
                    *addresses
                        .lock()
                        .unwrap()
                        .entry(name.to_owned())
                        .or_insert(headless.proc_address(name) as usize)
                        as *const _
                };
                unsafe { Gl::new(&rig.gpu, record) }.unwrap();
                let (addresses, gpu) = (addresses.into_inner().unwrap(), &rig.gpu);
                scope.spawn(move || {
                    let error =
                        unsafe { Gl::new(gpu, |name| addresses[name] as *const _) }.unwrap_err();
                    assert_eq!(error.to_string(), "no OpenGL context is current on this thread");
                });
            });
        });
    }
}

#[test]
#[ignore = "needs a GPU"]
#[allow(deprecated)]
fn gpu_only_the_older_calls_still_work() {
    with_scene(|scene| {
        let (driver, name) = (scene.rig.gpu.driver(), scene.buffer(&[0; 64]));
        let (old, cuda) = (driver.gl_api().unwrap(), driver.api());
        let (mut context, mut address, mut size) = (std::ptr::null_mut(), 0, 0);
        let statuses = unsafe {
            [
                old.cuGLCtxCreate_v2.unwrap()(&mut context, 0, scene.rig.gpu.device().as_raw()),
                old.cuGLInit.unwrap()(),
                old.cuGLRegisterBufferObject.unwrap()(name),
                old.cuGLMapBufferObject_v2.unwrap()(&mut address, &mut size, name),
                (cuda.cuMemsetD8Async)(address, 9, size, std::ptr::null_mut()),
                old.cuGLUnmapBufferObject.unwrap()(name),
                old.cuGLUnregisterBufferObject.unwrap()(name),
                (cuda.cuCtxDestroy_v2)(context),
            ]
        };
        assert_eq!(statuses, [cuda_video::sys::CUresult::CUDA_SUCCESS; 8]);
        assert_eq!((size, scene.buffer_contents(64)), (64, vec![9; 64]));
        assert_eq!(old.cuWGLGetDevice.is_some(), cfg!(windows));
    });
}

#[test]
#[ignore = "needs EGL"]
fn a_mapped_array_can_be_given_to_the_driver() {
    with_scene(|scene| {
        let (texture, Rig { gpu, stream, .. }) =
            (scene.texture(glow::RG8, 5, 3).0.get(), scene.rig);
        let mut resource =
            unsafe { scene.gl.register_texture(texture, glow::TEXTURE_2D, RegisterFlags::empty()) }
                .unwrap();
        let mut shape = cuda_video::sys::CUDA_ARRAY3D_DESCRIPTOR::default();
        let describe =
            |array| unsafe { (gpu.driver().api().cuArray3DGetDescriptor_v2)(&mut shape, array) };
        scene
            .gl
            .map(stream, [&mut resource], |[mut mapped]| mapped.image()?.use_on(stream, describe))
            .unwrap();
        assert_eq!((shape.Width, shape.Height, shape.NumChannels), (5, 3, 2));

        let twice = unsafe { Textures::new(&scene.gl, info(Format::Gbr, 5, 3), &[texture; 3]) };
        assert!(twice.unwrap_err().to_string().contains("named for two planes"));
    });
}

#[test]
#[ignore = "needs EGL"]
fn every_failure_of_the_driver_is_survived() {
    let headless = Headless::any().unwrap();
    let (nv12, bytes) = (info(Format::Nv12, 4, 2), numbered(0, 12));
    let objects = |rig: &Rig| {
        let mut names = None;
        in_scene(rig, &headless, |scene| {
            let planes = [(glow::R8, 4, 2), (glow::RG8, 2, 1)]
                .map(|(format, w, h)| scene.texture(format, w, h));
            let others = [scene.buffer(&[0; 12]), scene.renderbuffer(4, 2).0.get()];
            names = Some((scene.gl.clone(), planes.map(|it| it.0.get()), others));
        });
        (names.unwrap(), rig.frame_of(nv12, &bytes), rig.frame(nv12))
    };
    sweep(objects, |rig, ((gl, names, _), source, back)| {
        let mut textures = unsafe { Textures::new(gl, nv12, names) }?;
        textures.write(&rig.stream, &*source, RowOrder::TopFirst)?;
        textures.read(&rig.stream, &mut *back, RowOrder::TopFirst)?;
        back.map_read().map(|map| assert_eq!(*map, bytes))
    });
    sweep(objects, |rig, ((_, _, [name, renderbuffer]), source, back)| {
        gl::devices(rig.gpu.driver(), DeviceList::All)?;
        let gl = unsafe { Gl::new(&rig.gpu, |name| headless.proc_address(name)) }?;
        let mut buffer = unsafe {
            gl.register_buffer(*name, nv12, Layout::packed(nv12), RegisterFlags::empty())
        }?;
        let mut image = unsafe { gl.register_renderbuffer(*renderbuffer, RegisterFlags::empty()) }?;
        buffer.set_map_flags(MapFlags::ReadWrite)?;
        gl.map(&rig.stream, [&mut buffer, &mut image], |[mut mapped, mut image]| {
            image.image()?;
            mapped.view_mut()?.copy_from(&rig.stream, &*source)?;
            back.copy_from(&rig.stream, mapped.view()?)
        })?;
        back.map_read().map(|map| assert_eq!(*map, bytes))
    });
}

#[test]
#[ignore = "needs a GPU"]
fn gpu_only_the_driver_has_every_opengl_function() {
    // SAFETY: that is NVIDIA's driver.
    let find =
        unsafe { cuda_video::sys::open_library(cuda_video::sys::DRIVER_LIBRARY.as_ref()) }.unwrap();
    let names = cuda_gl_sys::GlApi::VERSIONS.iter().map(|(name, _)| *name);
    let missing: Vec<_> =
        names.filter(|name| find(&std::ffi::CString::new(*name).unwrap()).is_null()).collect();
    assert!(missing.iter().all(|name| !cfg!(windows) && *name == "cuWGLGetDevice"), "{missing:?}");
}

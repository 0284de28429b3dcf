//! Users' own kernels.

use cuda_video::emulator::{Config, Emulator};
use cuda_video::{
    Compiler, DataType, Driver, ErrorKind, Format, Module, Sampling, Source, Tensor, TensorInfo,
    TensorLayout,
};

use crate::support::{Delay, Rig, assert_all, floats, info, with_emulated_rig, with_rig};

const CODE: &str = r#"
    #include <cuda_video.cuh>
    #include "gain.h"
    using cuda_video::Frame;

    struct Offset { char unused; double amount; };

    extern "C" __global__ void add(Frame from, Frame to, Offset offset) {
        extern __shared__ unsigned char row[];
        const auto& plane = from.planes[PLANE];
        if (threadIdx.x >= plane.width || blockIdx.x >= plane.height) return;
        row[threadIdx.x] = plane.row<unsigned char>(blockIdx.x)[threadIdx.x];
        to.planes[0].row<unsigned char>(blockIdx.x)[threadIdx.x] = GAIN * row[threadIdx.x] + offset.amount;
    }

    extern "C" __global__ void sample(cudaTextureObject_t chroma, Frame to) {
        const float2 value = tex2D<float2>(chroma, (threadIdx.x + 0.5f) / to.width, 0.5f);
        to.planes[0].row<unsigned char>(0)[threadIdx.x] = rintf(255 * value.y);
    }

    // One block for each picture, and one thread for each pixel.
    extern "C" __global__ void to_floats(cuda_video::Tensor from, cuda_video::Tensor to) {
        const int picture = blockIdx.x, x = threadIdx.x, y = threadIdx.y;
        if (picture >= to.batch || x >= to.width || y >= to.height) return;
        for (int channel = 0; channel < 3; channel++) {
            to.at<float>(picture, channel, y, x) = from.at<unsigned char>(picture, channel, y, x);
        }
    }

    // Passes a pixel through the last byte of each kind of shared memory.
    extern "C" __global__ void relay(Frame frame, unsigned bytes) {
        __shared__ volatile unsigned char fixed[1024];
        extern __shared__ unsigned char row[];
        volatile unsigned char& last = row[bytes - 1];
        fixed[(bytes - 1) % 1024] = frame.planes[0].data[0] + 1;
        last = fixed[(bytes - 1) % 1024];
        frame.planes[0].data[0] = last;
    }
"#;
const SOURCE: Source<'_> =
    Source { code: CODE, headers: &[("gain.h", "#define GAIN 2")], options: &["-DPLANE=2"] };

#[derive(Clone, Copy)]
#[repr(C)]
struct Offset(u8, f64);

fn module(rig: &Rig) -> Module {
    Module::from_cubin(
        &rig.gpu,
        &Compiler::load().unwrap().compile_cubin(SOURCE, rig.gpu.device()).unwrap(),
    )
    .unwrap()
}

#[test]
fn the_emulator_refuses_ptx_for_a_later_gpu() {
    let emulator = Emulator::with_config(Config { capability: (7, 5), ..Config::default() });
    let gpu = Driver::emulated(&emulator).unwrap().device(0).unwrap().primary_context().unwrap();
    let ptx = |target| format!(".version 8.0\n.target {target}\n.entry cuda_video_scale(");
    assert!(Module::from_ptx(&gpu, &ptx("sm_75")).is_ok());
    assert!(Module::from_ptx(&gpu, &ptx("sm_80")).is_err());
    assert!(emulator.violations()[0].contains("sm_80"));
}

#[test]
fn what_is_not_ptx_is_refused_and_what_cannot_be_emulated_says_so() {
    with_emulated_rig(|rig, _| {
        let kinds = ["\x7fELF", ".version\0", "", ".version 8.0"]
            .map(|ptx| Module::from_ptx(&rig.gpu, ptx).unwrap_err().kind());
        assert_eq!(
            kinds,
            [
                ErrorKind::InvalidArgument,
                ErrorKind::InvalidArgument,
                ErrorKind::InvalidArgument,
                ErrorKind::Unsupported
            ]
        );
    });
}

mod nvrtc {
    use super::*;

    #[test]
    #[ignore = "needs NVRTC"]
    fn compiles_for_the_device_in_use() {
        with_rig(|rig| {
            let (compiler, device) = (Compiler::load().unwrap(), rig.gpu.device());
            let target = device.compute_capability().unwrap().to_string().replace('.', "");
            let ptx = compiler.compile_ptx(SOURCE, device).unwrap();
            assert!(
                ptx.contains(&format!(".target sm_{target}"))
                    && ptx.contains("add_param_0[104]")
                    && ptx.contains("to_floats_param_0[40]"),
                "{ptx}"
            );
            assert!(
                compiler.compile_cubin(SOURCE, device).unwrap().as_bytes().starts_with(b"\x7fELF")
            );
        });
    }

    #[test]
    #[ignore = "needs NVRTC"]
    fn an_error_holds_the_log() {
        with_rig(|rig| {
            for (code, options, text) in [
                ("\nint x = oops;", &[][..], "source.cu(2): error: identifier \"oops\""),
                ("", &["--oops"], "--oops"),
                ("\0", &[], "zero byte"),
            ] {
                let error = Compiler::load()
                    .unwrap()
                    .compile_ptx(Source { code, options, headers: &[] }, rig.gpu.device())
                    .unwrap_err();
                assert!(
                    error.kind() == ErrorKind::InvalidArgument && error.to_string().contains(text),
                    "{error}"
                );
            }
        });
    }
}

#[test]
#[ignore = "needs a GPU"]
fn bad_ptx_and_missing_kernels_are_explained() {
    with_rig(|rig| {
        let error =
            Module::from_ptx(&rig.gpu, ".version 8.0\n.target sm_75\n.address_size 64\noops")
                .unwrap_err();
        assert!(error.to_string().contains("line 4"), "{error}");
        assert!(module(rig).kernel("subtract").unwrap_err().to_string().contains("`subtract`"));
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_launch_is_ordered_with_other_streams() {
    with_rig(|rig| {
        let ([a, b], delay, i420) =
            (rig.streams(), Delay::new(&rig.gpu), info(Format::I420, 200, 100));
        let ptx = Compiler::load().unwrap().compile_ptx(SOURCE, rig.gpu.device()).unwrap();
        for module in [module(rig), Module::from_ptx(&rig.gpu, &ptx).unwrap()] {
            let add = module.kernel("add").unwrap();
            let (new, mut source) =
                (rig.frame_of(i420, &[20; 30_000]), rig.frame_of(i420, &[1; 30_000]));
            let mut result = rig.frame_of(info(Format::Gray8, 100, 50), &[0; 5000]);
            delay.queue(&a, 30);
            source.copy_from(&a, &new).unwrap();
            delay.queue(&b, 10);
            let launch = add
                .launch([64, 1, 1], [128, 1, 1])
                .shared_memory(128)
                .read(&source)
                .write(&mut result)
                .value(Offset(0, 3.0));
            // SAFETY: the arguments match, and the result is as large as the source's third plane.
            unsafe { launch.queue(&b) }.unwrap();
            source.fill(&a, [0; 4]).unwrap();
            assert_all(&result, 43);
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_texture_is_filtered_and_ordered() {
    with_rig(|rig| {
        let ([a, b], delay, sample) =
            (rig.streams(), Delay::new(&rig.gpu), module(rig).kernel("sample").unwrap());
        for (sampling, expected) in
            [(Sampling::Nearest, [40, 40, 200, 200]), (Sampling::Linear, [40, 80, 160, 200])]
        {
            let (mut source, mut result) = (
                rig.frame_of(info(Format::Nv12, 4, 1), &[0; 8]),
                rig.frame_of(info(Format::Gray8, 4, 1), &[0; 4]),
            );
            source.texture(1, sampling).unwrap();
            delay.queue(&a, 30);
            source.upload(&a, &[0, 0, 0, 0, 0, 40, 0, 200]).unwrap();
            let launch = sample
                .launch([1; 3], [4, 1, 1])
                .texture(source.texture(1, sampling).unwrap())
                .write(&mut result);
            // SAFETY: the arguments match, and the result is 4 wide.
            unsafe { launch.queue(&b) }.unwrap();
            assert_eq!(*result.map_read().unwrap(), expected);
        }
    });
}

#[test]
#[ignore = "needs a GPU"]
fn tensors_are_indexed_in_either_layout_and_ordered() {
    with_rig(|rig| {
        let ([a, b], delay) = (rig.streams(), Delay::new(&rig.gpu));
        let to_floats = module(rig).kernel("to_floats").unwrap();
        let nchw = TensorInfo::new(2, 3, 2);
        let nhwc = TensorInfo { layout: TensorLayout::Nhwc, data_type: DataType::U8, ..nchw };
        let [mut bytes, mut result] = [nhwc, nchw].map(|it| Tensor::new(&rig.gpu, it).unwrap());
        let pictures = [0, 100].map(|first| {
            rig.frame_of(info(Format::Rgb, 3, 2), &(first..first + 18).collect::<Vec<u8>>())
        });
        let fill = |bytes: &mut Tensor, order: [usize; 2]| {
            let sources = order.map(|index| &pictures[index]);
            rig.converter.convert_to_tensor(&a, sources, bytes, &Default::default()).unwrap();
        };
        fill(&mut bytes, [1, 0]);
        delay.queue(&a, 30);
        fill(&mut bytes, [0, 1]);
        delay.queue(&b, 10);
        let launch = to_floats.launch([3, 1, 1], [4, 4, 1]);
        // SAFETY: the arguments match, and the tensors have one shape.
        unsafe { launch.read_tensor(&bytes).write_tensor(&mut result).queue(&b) }.unwrap();
        fill(&mut bytes, [1, 1]);

        let planes = [0, 1, 2, 100, 101, 102];
        let expected = planes.map(|first| [0, 3, 6, 9, 12, 15].map(|pixel| (first + pixel) as f32));
        assert_eq!(floats(result.map_read().unwrap()), expected.concat());
    });
}

#[test]
#[ignore = "needs a GPU"]
fn a_kernel_can_have_all_the_shared_memory_of_a_block() {
    with_rig(|rig| {
        let relay = module(rig).kernel("relay").unwrap();
        let most = relay.max_shared_memory().unwrap();
        // Turing has the least, 64 KiB.
        assert!(most >= 63 << 10, "{most}");
        let mut frame = rig.frame_of(info(Format::Gray8, 1, 1), &[0]);
        let mut launch = |bytes: u32| {
            let launch = relay.launch([1; 3], [1; 3]).shared_memory(bytes);
            // SAFETY: the arguments match.
            unsafe { launch.write(&mut frame).value(bytes).queue(&rig.stream) }
        };
        // With the kernel's own 1 KiB, the second is already past what it may have unasked.
        for bytes in [1, 48 << 10, most, 1] {
            launch(bytes).unwrap();
        }
        let error = launch(most + 1).unwrap_err();
        assert!(error.to_string().contains(&format!("can have {most} bytes")), "{error}");
        assert_all(&frame, 4);
    });
}

#[test]
#[ignore = "needs a GPU"]
fn raw_handles_serve_raw_calls() {
    with_rig(|rig| {
        let (module, driver) = (module(rig), rig.gpu.driver());
        let (add, mut found, mut blocks) = (module.kernel("add").unwrap(), std::ptr::null_mut(), 0);
        // SAFETY: the module is loaded, and the calls only write their results.
        let statuses = rig.gpu.with_current(|| unsafe {
            let cuda = driver.api();
            [
                cuda.cuModuleGetFunction(&mut found, module.as_raw(), c"add".as_ptr()),
                cuda.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                    &mut blocks,
                    add.as_raw(),
                    1024,
                    0,
                ),
            ]
        });
        statuses
            .unwrap()
            .into_iter()
            .for_each(|status| driver.check("a raw call", status).unwrap());
        // A multiprocessor holds from 1,024 to 2,048 threads.
        assert!(found == add.as_raw() && (1..=2).contains(&blocks), "{blocks}");
    });
}

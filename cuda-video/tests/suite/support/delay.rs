//! Holds a stream up, so that a missing wait shows on a GPU. The emulator holds all work back anyway.

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use cuda_video::sys::{CUfunction, CUmodule, CUresult};
use cuda_video::{Context, Stream};

const SPIN: &CStr = c"
.version 8.0
.target sm_75
.address_size 64
.visible .entry spin(.param .u64 nanoseconds) {
    .reg .u64 %now, %end;
    .reg .pred %early;
    ld.param.u64 %end, [nanoseconds];
    mov.u64 %now, %globaltimer;
    add.u64 %end, %end, %now;
again:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %early, %now, %end;
    @%early bra again;
    ret;
}";

pub(crate) struct Delay {
    gpu: Context,
    kernel: Option<(CUmodule, CUfunction)>,
}

impl Delay {
    pub(crate) fn new(gpu: &Context) -> Self {
        let cuda = gpu.driver().api();
        let (mut module, mut function) = (null_mut(), null_mut());
        // SAFETY: both strings end in a zero, and the context is current.
        let load = || unsafe {
            let status = (cuda.cuModuleLoadDataEx)(
                &mut module,
                SPIN.as_ptr().cast(),
                0,
                null_mut(),
                null_mut(),
            );
            assert_eq!(status, CUresult::CUDA_SUCCESS);
            assert_eq!(
                (cuda.cuModuleGetFunction)(&mut function, module, c"spin".as_ptr()),
                CUresult::CUDA_SUCCESS
            );
            (module, function)
        };
        Self {
            gpu: gpu.clone(),
            kernel: super::on_real_gpu().then(|| gpu.with_pushed(load).unwrap()),
        }
    }

    pub(crate) fn queue(&self, stream: &Stream, milliseconds: u64) {
        let Some((_, function)) = self.kernel else { return };
        let mut nanoseconds = milliseconds * 1_000_000;
        let mut parameters = [(&raw mut nanoseconds).cast::<c_void>()];
        let launch = self.gpu.driver().api().cuLaunchKernel;
        // SAFETY: the kernel takes one integer and touches no memory.
        let launch = || unsafe {
            launch(
                function,
                1,
                1,
                1,
                1,
                1,
                1,
                0,
                stream.as_raw(),
                parameters.as_mut_ptr(),
                null_mut(),
            )
        };
        assert_eq!(self.gpu.with_pushed(launch).unwrap(), CUresult::CUDA_SUCCESS);
    }
}

impl Drop for Delay {
    fn drop(&mut self) {
        if let Some((module, _)) = self.kernel {
            // SAFETY: the tests wait for the work behind each delay before they drop this.
            self.gpu
                .with_pushed(|| unsafe { (self.gpu.driver().api().cuModuleUnload)(module) })
                .unwrap();
        }
    }
}

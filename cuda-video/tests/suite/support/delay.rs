//! Holds a stream up, so that a missing wait shows on a GPU. The emulator holds all work back anyway.

use cuda_video::{Context, Kernel, Module, Stream};

const SPIN: &str = "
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

pub(crate) struct Delay(Option<Kernel>);

impl Delay {
    pub(crate) fn new(gpu: &Context) -> Self {
        Self(
            super::on_real_gpu()
                .then(|| Module::from_ptx(gpu, SPIN).unwrap().kernel("spin").unwrap()),
        )
    }

    pub(crate) fn queue(&self, stream: &Stream, milliseconds: u64) {
        if let Some(spin) = &self.0 {
            // SAFETY: the kernel takes one integer and touches no memory.
            unsafe { spin.launch([1; 3], [1; 3]).value(milliseconds * 1_000_000).queue(stream) }
                .unwrap();
        }
    }
}

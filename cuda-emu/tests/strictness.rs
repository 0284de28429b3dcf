//! The emulator reports each kind of misuse, and lets the correct form of it pass.

#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "the emulator checks all but the out-pointers"
)]

use std::ptr::null_mut;

use cuda_emu::{Config, Emulator};
use cuda_sys::{CUcontext, CUdeviceptr, CUevent, CUresult, CUstream, DriverApi};

const OK: CUresult = CUresult::CUDA_SUCCESS;

/// An emulator with the context of device 0 current.
struct Machine {
    emulator: Emulator,
    cuda: DriverApi,
}

impl Machine {
    fn new() -> Self {
        let mut config = Config::default();
        (config.devices, config.memory) = (2, 1000);
        let emulator = Emulator::with_config(config);
        let machine = Self { cuda: emulator.api().unwrap(), emulator };
        assert_eq!(unsafe { (machine.cuda.cuInit)(0) }, OK);
        machine.push(0);
        machine
    }

    fn push(&self, device: i32) {
        let mut context: CUcontext = null_mut();
        assert_eq!(unsafe { (self.cuda.cuDevicePrimaryCtxRetain)(&mut context, device) }, OK);
        assert_eq!(unsafe { (self.cuda.cuCtxPushCurrent_v2)(context) }, OK);
    }

    fn stream(&self) -> CUstream {
        let mut stream = null_mut();
        assert_eq!(unsafe { (self.cuda.cuStreamCreateWithPriority)(&mut stream, 1, 0) }, OK);
        stream
    }

    fn memory(&self) -> CUdeviceptr {
        let mut address = 0;
        assert_eq!(unsafe { (self.cuda.cuMemAlloc_v2)(&mut address, 16) }, OK);
        address
    }

    fn pinned(&self) -> *mut u8 {
        let mut pointer = null_mut();
        assert_eq!(unsafe { (self.cuda.cuMemHostAlloc)(&mut pointer, 16, 0) }, OK);
        pointer.cast()
    }

    fn record(&self, stream: CUstream) -> CUevent {
        let mut event = null_mut();
        assert_eq!(
            unsafe {
                [(self.cuda.cuEventCreate)(&mut event, 0), (self.cuda.cuEventRecord)(event, stream)]
            },
            [OK; 2]
        );
        event
    }

    fn fill(&self, address: CUdeviceptr, bytes: usize, stream: CUstream) -> CUresult {
        unsafe { (self.cuda.cuMemsetD8Async)(address, 7, bytes, stream) }
    }

    fn copy(&self, from: CUdeviceptr, to: CUdeviceptr, stream: CUstream) {
        assert_eq!(unsafe { (self.cuda.cuMemcpyAsync)(to, from, 16, stream) }, OK);
    }

    #[track_caller]
    fn expect(&self, violations: &[&str]) {
        let found = self.emulator.violations();
        assert!(
            found.len() == violations.len()
                && found.iter().zip(violations).all(|(all, part)| all.contains(part)),
            "{found:?}"
        );
    }
}

#[test]
fn work_runs_only_when_it_is_waited_for() {
    let machine = Machine::new();
    let (stream, host) = (machine.stream(), machine.pinned());
    machine.fill(host as u64, 16, stream);
    let event = machine.record(stream);
    assert_eq!(
        unsafe { ((machine.cuda.cuEventQuery)(event), *host) },
        (CUresult::CUDA_ERROR_NOT_READY, 0xCD)
    );
    assert_eq!(unsafe { ((machine.cuda.cuEventSynchronize)(event), *host) }, (OK, 7));
}

#[test]
fn a_race_is_reported_unless_an_event_or_the_cpu_orders_it() {
    for order in ["none", "event", "early event", "cpu"] {
        let machine = Machine::new();
        let (a, b, memory) = (machine.stream(), machine.stream(), machine.memory());
        let early = machine.record(a);
        machine.fill(memory, 16, a);
        let status = match order {
            "event" => unsafe { (machine.cuda.cuStreamWaitEvent)(b, machine.record(a), 0) },
            "early event" => unsafe { (machine.cuda.cuStreamWaitEvent)(b, early, 0) },
            "cpu" => unsafe { (machine.cuda.cuStreamSynchronize)(a) },
            _ => OK,
        };
        assert_eq!(status, OK);
        machine.copy(memory, machine.memory(), b);
        machine.expect(if matches!(order, "event" | "cpu") {
            &[]
        } else {
            &["a read by a copy on stream 2 races with a write"]
        });
    }
}

#[test]
fn a_destroyed_streams_work_races_with_a_new_streams_until_it_is_waited_for() {
    for is_waited_for in [false, true] {
        let machine = Machine::new();
        let (old, memory, mut ids) = (machine.stream(), machine.memory(), [0; 2]);
        machine.fill(memory, 16, old);
        unsafe {
            assert_eq!(machine.cuda.cuStreamGetId(old, &mut ids[0]), OK);
            assert!(!is_waited_for || machine.cuda.cuStreamSynchronize(old) == OK);
            assert_eq!(machine.cuda.cuStreamDestroy_v2(old), OK);
        }
        let new = machine.stream();
        assert_eq!(unsafe { machine.cuda.cuStreamGetId(new, &mut ids[1]) }, OK);
        assert_ne!(ids[0], ids[1]);
        machine.fill(memory, 16, new);
        machine.expect(if is_waited_for { &[] } else { &["races with a write"] });
    }
}

#[test]
fn reads_and_disjoint_writes_do_not_race() {
    let machine = Machine::new();
    let (shared, halves) = (machine.memory(), machine.memory());
    for half in 0..2 {
        let stream = machine.stream();
        machine.copy(shared, machine.memory(), stream);
        machine.fill(halves + 8 * half, 8, stream);
    }
    machine.expect(&[]);
}

#[test]
fn freeing_or_changing_memory_in_flight_is_reported() {
    let machine = Machine::new();
    let (memory, host) = (machine.memory(), machine.pinned());
    machine.copy(host as u64, memory, machine.stream());
    unsafe {
        *host = 1;
        (machine.cuda.cuMemFree_v2)(memory);
    }
    machine.expect(&[
        "the CPU changed pinned memory",
        "device memory was freed without waiting for a write",
    ]);
}

#[test]
fn bad_addresses_handles_and_contexts_are_refused() {
    let machine = Machine::new();
    let (stream, stale, memory) = (machine.stream(), machine.stream(), machine.memory());
    assert_eq!(machine.fill(memory + 1, 16, stream), CUresult::CUDA_ERROR_INVALID_VALUE);
    unsafe { (machine.cuda.cuStreamDestroy_v2)(stale) };
    assert_eq!(machine.fill(memory, 16, stale), CUresult::CUDA_ERROR_INVALID_HANDLE);
    machine.push(1);
    assert_eq!(machine.fill(memory, 16, stream), CUresult::CUDA_ERROR_INVALID_CONTEXT);
    unsafe { (machine.cuda.cuDevicePrimaryCtxRelease_v2)(0) };
    machine.expect(&[
        "outside every allocation",
        "stale",
        "context is not current",
        "destroyed before its stream, device memory",
    ]);
}

#[test]
fn calls_are_counted_and_the_nth_can_fail() {
    let (machine, other) = (Machine::new(), Machine::new());
    machine.emulator.fail_call(None, 1, CUresult::CUDA_ERROR_UNKNOWN);
    let results =
        [100, 100, 901, 900].map(|bytes| unsafe { (machine.cuda.cuMemAlloc_v2)(&mut 0, bytes) });
    assert_eq!(results, [OK, CUresult::CUDA_ERROR_UNKNOWN, CUresult::CUDA_ERROR_OUT_OF_MEMORY, OK]);
    assert_eq!(
        (machine.emulator.calls("cuMemAlloc_v2"), other.emulator.calls("cuMemAlloc_v2")),
        (4, 0)
    );
    assert_eq!(machine.emulator.live_objects(), ["context", "device memory", "device memory"]);
}

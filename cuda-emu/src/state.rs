//! Everything that one emulated driver knows, and the checks that its functions share.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::{Arc, OnceLock};
use std::thread::{self, ThreadId};
use std::time::Instant;

use cuda_sys::{CU_STREAM_LEGACY, CUcontext, CUevent, CUfunc_cache, CUlimit, CUresult, CUstream};

use crate::Config;
use crate::api::{Captures, Resource};
use crate::block::Block;
use crate::callbacks::Callbacks;
use crate::clock::{Clock, StreamId};
use crate::kernel::{Constants, Kernel, Stacks};
use crate::memory::Memory;
use crate::work::Queue;

/// The value of an opaque pointer that was given to the caller.
pub(crate) type Handle = usize;

/// What calls return once the device is lost.
pub(crate) const LOST: CUresult = CUresult::CUDA_ERROR_ILLEGAL_ADDRESS;

/// A call's error, and the rule that the caller broke, if it broke one.
pub(crate) struct Failure {
    pub(crate) code: CUresult,
    pub(crate) violation: Option<String>,
}

pub(crate) type Outcome<T = ()> = Result<T, Failure>;

impl From<CUresult> for Failure {
    fn from(code: CUresult) -> Self {
        Self { code, violation: None }
    }
}

pub(crate) fn misuse(code: CUresult, violation: impl Into<String>) -> Failure {
    Failure { code, violation: Some(violation.into()) }
}

pub(crate) fn stale(what: &str) -> Failure {
    misuse(CUresult::CUDA_ERROR_INVALID_HANDLE, format!("a stale or unknown {what}"))
}

/// Whether the export ends something that an earlier call began.
fn is_release(name: &str) -> bool {
    ["Free", "Destroy", "Release", "Unmap", "Unload", "Unregister", "Pop"]
        .iter()
        .any(|part| name.contains(part))
}

pub(crate) struct PlannedFailure {
    pub(crate) name: Option<&'static str>,
    pub(crate) skip: u64,
    pub(crate) code: CUresult,
}

#[derive(Default)]
pub(crate) struct Context {
    pub(crate) device: usize,
    /// The retain count of a primary context. `None` for any other.
    pub(crate) references: Option<usize>,
    pub(crate) flags: u32,
    pub(crate) limits: HashMap<CUlimit, usize>,
    pub(crate) cache_config: Option<CUfunc_cache>,
    pub(crate) peers: Vec<Handle>,
    pub(crate) default_stream: StreamId,
    /// The stream-ordered frees, which destroying the context neither waits for nor carries out.
    pub(crate) frees: Clock,
}

pub(crate) struct Event {
    pub(crate) context: Handle,
    pub(crate) timed: bool,
    /// The work before its last record.
    pub(crate) clock: Clock,
    pub(crate) reached: Arc<OnceLock<Instant>>,
    pub(crate) polled: bool,
}

pub(crate) struct Module {
    pub(crate) context: Handle,
    pub(crate) ptx: String,
    /// The most dynamic shared memory that its kernels may be launched with.
    pub(crate) allowed_shared_bytes: std::ffi::c_int,
    /// The most dynamic shared memory that any of its kernels has been launched with.
    pub(crate) used_shared_bytes: u32,
    pub(crate) constants: Arc<Constants>,
    pub(crate) functions: Vec<(Handle, &'static Kernel)>,
    pub(crate) launches: Clock,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) config: Config,
    pub(crate) slot: usize,
    pub(crate) initialised: bool,
    pub(crate) lost: bool,
    pub(crate) calls: HashMap<&'static str, u64>,
    /// How often each kernel has been launched, by name.
    pub(crate) launches: HashMap<&'static str, u64>,
    pub(crate) planned_failure: Option<PlannedFailure>,
    pub(crate) failed_call: Option<&'static str>,
    pub(crate) violations: Vec<String>,
    pub(crate) kernels: Vec<&'static Kernel>,
    pub(crate) stacks: Stacks,

    pub(crate) contexts: HashMap<Handle, Context>,
    pub(crate) context_stacks: HashMap<ThreadId, Vec<Handle>>,
    pub(crate) streams: BTreeMap<Handle, StreamId>,
    pub(crate) events: HashMap<Handle, Event>,
    pub(crate) modules: HashMap<Handle, Module>,
    pub(crate) memory: Memory,
    /// Objects with no state of their own, as (kind, context).
    pub(crate) plain_objects: HashMap<Handle, (&'static str, Handle)>,
    pub(crate) blocks: HashMap<Handle, Block>,
    pub(crate) graphics: HashMap<Handle, Resource>,
    pub(crate) semaphore_calls: Vec<Vec<u8>>,
    pub(crate) captures: Captures,
    pub(crate) callbacks: Callbacks,

    /// Each stream's queue, indexed by `StreamId`.
    pub(crate) queues: Vec<Queue>,
    /// The queues of destroyed streams, oldest first.
    pub(crate) retired: VecDeque<StreamId>,
    /// The work that the CPU has waited for.
    pub(crate) host: Clock,
    handles_made: usize,
}

impl State {
    pub(crate) fn new(config: Config) -> Self {
        Self { config, ..Self::default() }
    }

    /// Counts one call of the export `name`, fails it if that was planned, and runs it.
    pub(crate) fn call(
        &mut self,
        name: &'static str,
        body: &mut dyn FnMut(&mut Self) -> Outcome,
    ) -> CUresult {
        *self.calls.entry(name).or_default() += 1;
        let failure = self.failure_of(name);
        // The driver frees what it is told to, even if it reports an earlier fault.
        let outcome = match failure.filter(|_| !is_release(name)) {
            Some(code) => Err(code.into()),
            None => self.admit(name).and_then(|()| body(self)),
        };
        let outcome = outcome.and(failure.map_or(Ok(()), |code| Err(code.into())));
        let Err(Failure { code, violation }) = outcome else { return CUresult::CUDA_SUCCESS };
        if let Some(violation) = violation {
            self.report(format!("{name}: {violation}"));
        }
        code
    }

    fn failure_of(&mut self, name: &'static str) -> Option<CUresult> {
        if let Some(plan) = &mut self.planned_failure
            && plan.name.is_none_or(|planned| planned == name)
        {
            let (code, is_due) = (plan.code, plan.skip == 0);
            plan.skip = plan.skip.saturating_sub(1);
            if is_due {
                (self.planned_failure, self.failed_call) = (None, Some(name));
                if code == LOST {
                    self.lose_device();
                }
                return Some(code);
            }
        }
        let needs_device = [
            "Synchronize",
            "Query",
            "Launch",
            "cuMemcpy",
            "cuMemset",
            "Alloc",
            "Create",
            "cuModuleLoad",
            "cuEventRecord",
            "cuStreamWaitEvent",
        ];
        (self.lost && needs_device.iter().any(|part| name.contains(part))).then_some(LOST)
    }

    /// No work outlasts a fault, so memory may then be freed without a wait.
    pub(crate) fn lose_device(&mut self) {
        self.lost = true;
        for stream in 0..self.queues.len() {
            self.synchronize(&self.queues[stream].clock.clone());
        }
    }

    /// The rules that do not depend on a call's arguments.
    fn admit(&mut self, name: &str) -> Outcome {
        if name.starts_with("cuGetError") || matches!(name, "cuInit" | "cuDriverGetVersion") {
            return Ok(());
        }
        if !self.initialised {
            return Err(misuse(CUresult::CUDA_ERROR_NOT_INITIALIZED, "called before cuInit"));
        }
        if self.callbacks.is_this_thread() {
            return Err(misuse(
                CUresult::CUDA_ERROR_NOT_PERMITTED,
                "called inside a stream callback",
            ));
        }
        self.captures.admit(name)
    }

    pub(crate) fn report(&mut self, violation: String) {
        eprintln!("cuda-emu: {violation}");
        self.violations.push(violation);
    }

    pub(crate) fn new_handle(&mut self) -> Handle {
        self.handles_made += 1;
        (1 << 24) + 16 * self.handles_made
    }

    pub(crate) fn top_context(&self) -> Option<Handle> {
        self.context_stacks.get(&thread::current().id())?.last().copied()
    }

    pub(crate) fn current_context(&self) -> Outcome<Handle> {
        let top = self.top_context();
        let top = top
            .ok_or_else(|| misuse(CUresult::CUDA_ERROR_INVALID_CONTEXT, "no context is current"))?;
        self.context(top as CUcontext).map(|_| top)
    }

    pub(crate) fn context(&self, context: CUcontext) -> Outcome<&Context> {
        self.contexts.get(&context.addr()).ok_or_else(|| stale("context"))
    }

    pub(crate) fn require_current(&self, owner: Handle, what: &str) -> Outcome {
        if self.current_context()? == owner {
            return Ok(());
        }
        Err(misuse(
            CUresult::CUDA_ERROR_INVALID_CONTEXT,
            format!("the {what}'s context is not current"),
        ))
    }

    /// A stream of the current context.
    pub(crate) fn stream(&self, stream: CUstream) -> Outcome<StreamId> {
        if stream.is_null() || stream == CU_STREAM_LEGACY {
            return Ok(self.context(self.current_context()? as CUcontext)?.default_stream);
        }
        let id = *self.streams.get(&stream.addr()).ok_or_else(|| stale("stream"))?;
        self.require_current(self.queues[id].context, "stream")?;
        Ok(id)
    }

    pub(crate) fn add_plain_object(&mut self, kind: &'static str) -> Outcome<Handle> {
        let (context, handle) = (self.current_context()?, self.new_handle());
        self.plain_objects.insert(handle, (kind, context));
        Ok(handle)
    }

    pub(crate) fn plain_object(&self, kind: &'static str, handle: Handle) -> Outcome {
        let found = self.plain_objects.get(&handle).filter(|object| object.0 == kind);
        self.require_current(found.ok_or_else(|| stale(kind))?.1, kind)
    }

    pub(crate) fn remove_plain_object(&mut self, kind: &'static str, handle: Handle) -> Outcome {
        self.plain_object(kind, handle)?;
        self.plain_objects.remove(&handle);
        Ok(())
    }

    /// An event of the current context.
    pub(crate) fn event(&mut self, event: CUevent) -> Outcome<&mut Event> {
        let owner = self.events.get(&event.addr()).ok_or_else(|| stale("event"))?.context;
        self.require_current(owner, "event")?;
        self.events.get_mut(&event.addr()).ok_or_else(|| stale("event"))
    }

    /// Each object that a context owns, as (kind, context).
    pub(crate) fn owned_objects(&self) -> impl Iterator<Item = (&'static str, Handle)> {
        let streams = self.streams.values().map(|&id| ("stream", self.queues[id].context));
        let events = self.events.values().map(|event| ("event", event.context));
        let modules = self.modules.values().map(|module| ("module", module.context));
        let memory = self.memory.allocations().map(|it| (it.kind.name(), it.context));
        streams
            .chain(events)
            .chain(modules)
            .chain(memory)
            .chain(self.plain_objects.values().copied())
    }

    pub(crate) fn live_objects(&self) -> Vec<&'static str> {
        let contexts = self.contexts.keys().map(|_| "context");
        contexts.chain(self.owned_objects().map(|(kind, _)| kind)).collect()
    }
}

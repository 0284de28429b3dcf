//! Messages and progress on standard error: a bar on a terminal, and a line now and then in a log.

use std::cell::RefCell;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

const LOG_INTERVAL: Duration = Duration::from_secs(2);
/// Work that ends within this time shows no bar, and starts no thread to count its frames.
const SHORT: Duration = Duration::from_millis(500);
const BAR_STEPS: u64 = 1000;

static BAR: LazyLock<ProgressBar> =
    LazyLock::new(|| ProgressBar::new(BAR_STEPS).with_style(style("")));

thread_local! {
    static SUBJECT: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Prints a line on standard error, above the bar. Unlike `eprintln!`, this does not panic if nobody is listening.
pub(crate) fn note(text: fmt::Arguments<'_>) {
    let line = SUBJECT.with_borrow(|subject| format!("{subject}{text}\n"));
    BAR.suspend(|| drop(io::stderr().write_all(line.as_bytes())));
}

/// This thread's notes are about the file of that name from now on.
pub(crate) fn set_subject(name: String) {
    SUBJECT.set(name + ": ");
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid")
}

/// The progress of a whole run, over all its files.
pub(crate) struct Progress {
    /// Each file's weight, which is its size in bytes.
    weights: Vec<f64>,
    start: Instant,
    state: Mutex<State>,
}

struct State {
    /// The weight of what is done, and of all that is to be.
    done: f64,
    total: f64,
    finished: usize,
    last_line: Instant,
    has_bar: Option<bool>,
}

/// One file's part of the progress, which is done when this is dropped.
pub(crate) struct Share<'a> {
    progress: &'a Progress,
    weight: f64,
    frames: u64,
    expected: Arc<OnceLock<u64>>,
    counter: Option<Box<dyn FnOnce() -> Option<u64> + Send>>,
    /// The fraction of this file that has been added to the run's progress.
    reported: f64,
}

impl Progress {
    pub(crate) fn new(files: &[PathBuf]) -> Self {
        let weights: Vec<_> =
            files.iter().map(|it| it.metadata().map_or(1, |it| it.len().max(1)) as f64).collect();
        let (start, total) = (Instant::now(), weights.iter().sum());
        Self {
            weights,
            start,
            state: Mutex::new(State {
                done: 0.0,
                total,
                finished: 0,
                last_line: start,
                has_bar: None,
            }),
        }
    }

    /// The part of the progress that belongs to the file with this index.
    pub(crate) fn share(&self, file: usize) -> Share<'_> {
        let (weight, expected) = (self.weights[file], Arc::default());
        Share { progress: self, weight, frames: 0, expected, counter: None, reported: 0.0 }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        BAR.finish_and_clear();
    }
}

impl Share<'_> {
    /// If the number of `frames` is not known and the work turns out long, `counter` runs on a thread to find it.
    pub(crate) fn expect(
        &mut self,
        frames: Option<u64>,
        counter: impl FnOnce() -> Option<u64> + Send + 'static,
    ) {
        match frames {
            Some(frames) => self.expected = Arc::new(frames.into()),
            None => self.counter = Some(Box::new(counter)),
        }
    }

    pub(crate) fn advance(&mut self) {
        self.frames += 1;
        if self.progress.start.elapsed() >= SHORT
            && let Some(counter) = self.counter.take()
        {
            let expected = Arc::clone(&self.expected);
            thread::spawn(move || counter().map(|count| expected.set(count)));
        }
        let fraction = self
            .expected
            .get()
            .map_or(0.0, |&all| self.frames as f64 / all.max(self.frames) as f64);
        self.report(fraction, 0);
    }

    fn report(&mut self, fraction: f64, finished: usize) {
        let Progress { weights, start, state } = self.progress;
        let files = weights.len();
        let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
        state.done += self.weight * (fraction - std::mem::replace(&mut self.reported, fraction));
        // A file that failed before its first frame took no time.
        state.total -= if self.frames == 0 { self.weight } else { 0.0 };
        state.finished += finished;
        let is_due = if BAR.is_hidden() {
            state.last_line.elapsed() >= LOG_INTERVAL
        } else {
            start.elapsed() >= SHORT
        };
        if !is_due || state.finished == files {
            return;
        }
        let (done, has_bar) = (state.done / state.total, state.done > 0.0);
        let mut text = match (files, self.expected.get()) {
            (1, None) => format!("frame {}", self.frames),
            (1, Some(all)) => format!("frame {} of {all}", self.frames),
            _ => format!("{} of {files} files", state.finished),
        };
        if let Ok(left) =
            Duration::try_from_secs_f64(start.elapsed().as_secs_f64() * (1.0 - done) / done)
        {
            text = format!("{text}, {} left", HumanDuration(left));
        }
        if BAR.is_hidden() {
            state.last_line = Instant::now();
            return drop(writeln!(io::stderr(), "{text}"));
        }
        if state.has_bar.replace(has_bar) != Some(has_bar) {
            BAR.set_style(style(if has_bar { "{wide_bar} {msg}" } else { "{spinner} {msg}" }));
        }
        BAR.set_position((done * BAR_STEPS as f64) as u64);
        BAR.set_message(text);
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.report(if self.frames == 0 { 0.0 } else { 1.0 }, 1);
    }
}

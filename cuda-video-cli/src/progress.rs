//! Progress on standard error: a bar on a terminal, and a line now and then in a log.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

const LOG_INTERVAL: Duration = Duration::from_secs(2);

pub(crate) struct Progress {
    bar: ProgressBar,
    last_line: Instant,
}

impl Progress {
    pub(crate) fn new(frames: Option<u64>) -> Self {
        let (bar, template) = match frames {
            Some(frames) => (ProgressBar::new(frames), "{wide_bar} {pos}/{len} frames, {eta} left"),
            None => (ProgressBar::no_length(), "{spinner} {pos} frames in {elapsed}"),
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        Self {
            bar: bar.with_style(style).with_finish(ProgressFinish::AndClear),
            last_line: Instant::now(),
        }
    }

    pub(crate) fn advance(&mut self) {
        self.bar.inc(1);
        if self.bar.is_hidden() && self.last_line.elapsed() >= LOG_INTERVAL {
            self.last_line = Instant::now();
            let total = self.bar.length().map(|frames| format!(" of {frames}")).unwrap_or_default();
            note!("frame {}{total}", self.bar.position());
        }
    }
}

//! Reads a camera's packets on a thread of their own, where the time at which each is read is the only time it has.

use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use crate::demux::{Container, Entry, Parsed, Unpacker, demuxer, explain};
use crate::error::{Error, Result};
use crate::sync::Mutex;

/// The thread pauses while packets of so many bytes are waiting.
const MOST_BYTES: usize = 256 << 20;

type Packet = (Entry, Vec<u8>);

/// Once this is dropped, the thread ends at the next packet or at the connection's time limit.
pub(super) struct Prefetch {
    /// The lock only makes it `Sync`.
    packets: Mutex<Receiver<Result<Packet>>>,
    /// Tells the thread the size of each packet that has been taken.
    taken: Sender<usize>,
    data: Vec<u8>,
}

impl Prefetch {
    pub(super) fn start(mut container: impl Container + 'static) -> Result<Self> {
        let ((sender, packets), (taken, sizes)) = (mpsc::channel(), mpsc::channel::<usize>());
        let work = move || {
            let mut waiting = 0;
            loop {
                let mut data = Vec::new();
                let entry =
                    demuxer::read(&mut container, &mut data).map_err(explain).transpose()?;
                let has_failed = entry.is_err();
                waiting += data.len();
                sender.send(entry.map(|entry| (entry, data))).ok().filter(|()| !has_failed)?;
                waiting -= sizes.try_iter().sum::<usize>();
                while waiting > MOST_BYTES {
                    waiting -= sizes.recv().ok()?;
                }
            }
        };
        let thread = thread::Builder::new().name("cuda-video-url".into());
        thread
            .spawn::<_, Option<()>>(work)
            .map_err(|it| Error::io("start a thread to read", it))?;
        Ok(Self { packets: Mutex::new(packets), taken, data: Vec::new() })
    }
}

impl Container for Prefetch {
    fn next(&mut self) -> Parsed<Option<Entry>> {
        let Some((entry, data)) = self.packets.lock().recv().ok().transpose()? else {
            return Ok(None);
        };
        // The thread may have ended.
        let _ = self.taken.send(data.len());
        self.data = data;
        Ok(Some(entry))
    }

    fn load(&mut self, _: &mut Entry, data: &mut Vec<u8>) -> Parsed<()> {
        std::mem::swap(data, &mut self.data);
        Ok(())
    }

    fn unpacker(&self) -> Option<Unpacker> {
        None
    }
}

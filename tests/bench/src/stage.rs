//! What the tasks of both ends share with the thread that directs them.

use std::sync::{
    Mutex, PoisonError,
    atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    mpsc::{self, Receiver, SyncSender},
};

use anyhow::{Error, Result};
use tokio::sync::Semaphore;

/// More than there are tasks, so that a report never blocks or allocates.
const MAX_REPORTS: usize = 1024;

pub enum Report {
    /// A task waits for its cue.
    Ready,
    /// A task has ended, with this many round trips, streams or bytes.
    Counted(u64),
    /// A task has ended, with this median of seconds.
    Timed(f64),
    Failed(Error),
}

#[derive(Clone, Copy)]
pub enum Traffic {
    Echo,
    Upload,
    Download,
}

pub struct Stage {
    /// The size of the messages that are echoed.
    pub message_len: usize,
    reports: SyncSender<Report>,
    cues: Semaphore,
    /// Tells tasks to stop without a clock reading for each message.
    expired: AtomicBool,
    /// Whether bulk data goes through `AsyncRead` and `AsyncWrite` even where there is a cheaper way.
    copying: AtomicBool,
    /// The bytes of each kind of [`Traffic`] that have been verified, for the loads that ask.
    tallies: Option<[AtomicU64; 3]>,
}

impl Stage {
    pub fn new(tallied: bool, message_len: usize) -> (Self, Receiver<Report>) {
        let (reports, inbox) = mpsc::sync_channel(MAX_REPORTS);
        let stage = Self {
            message_len,
            reports,
            cues: Semaphore::new(0),
            expired: AtomicBool::new(false),
            copying: AtomicBool::new(false),
            tallies: tallied.then(Default::default),
        };
        (stage, inbox)
    }

    pub fn report(&self, report: Report) {
        // Nobody listens once the run is decided.
        let _ = self.reports.send(report);
    }

    pub fn fail(&self, who: &str, error: Error) {
        self.report(Report::Failed(error.context(format!("{who} failed"))));
    }

    pub async fn wait_for_cue(&self) -> Result<()> {
        self.report(Report::Ready);
        self.cues.acquire().await?.forget();
        Ok(())
    }

    pub fn cue(&self, tasks: usize) {
        self.expired.store(false, Relaxed);
        self.cues.add_permits(tasks);
    }

    pub fn expire(&self) {
        self.expired.store(true, Relaxed);
    }

    pub fn is_expired(&self) -> bool {
        self.expired.load(Relaxed)
    }

    pub fn start_copying(&self) {
        self.copying.store(true, Relaxed);
    }

    pub fn is_copying(&self) -> bool {
        self.copying.load(Relaxed)
    }

    pub fn count(&self, traffic: Traffic, bytes: usize) {
        if let Some(tallies) = &self.tallies {
            tallies[traffic as usize].fetch_add(bytes as u64, Relaxed);
        }
    }

    pub fn tally(&self, traffic: Traffic) -> u64 {
        let tallies = self.tallies.as_ref();
        tallies.map_or(0, |tallies| tallies[traffic as usize].load(Relaxed))
    }
}

/// Both ends' idle streams. Their room is there from the start, so that it counts for nobody.
pub struct Shelf<S>(Mutex<Vec<S>>);

impl<S> Shelf<S> {
    pub fn new(idle_streams: u32) -> Self {
        Self(Mutex::new(Vec::with_capacity(2 * idle_streams as usize)))
    }

    pub fn hold(&self, stream: S) {
        let mut held = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        held.push(stream);
    }
}

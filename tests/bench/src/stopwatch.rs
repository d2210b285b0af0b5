//! Tells a workload when to stop, without a clock reading for each message.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

#[derive(Clone)]
pub struct Stopwatch {
    started: Instant,
    expired: Arc<AtomicBool>,
}

impl Stopwatch {
    pub fn start(duration: Duration) -> Self {
        let expired = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&expired);
        // A thread, since a runtime's timer fires late when its tasks are always ready.
        thread::spawn(move || {
            thread::sleep(duration);
            flag.store(true, Relaxed);
        });
        Self {
            started: Instant::now(),
            expired,
        }
    }

    pub fn expired(&self) -> bool {
        self.expired.load(Relaxed)
    }

    /// Divides by the time until now, which includes the wait for work in flight at expiry.
    pub fn per_second(&self, count: u64) -> f64 {
        count as f64 / self.started.elapsed().as_secs_f64()
    }
}

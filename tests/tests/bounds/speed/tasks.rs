//! An executor that polls in the order of waking, as runtimes do, and allocates only to spawn.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};

const POLL_LIMIT: usize = 5_000_000;

#[derive(Default)]
pub struct Tasks {
    /// Runs the last task that another woke next, as tokio does with several workers.
    pub latest_first: bool,
    all: Vec<Task>,
    ready: Arc<Mutex<VecDeque<usize>>>,
    polls: usize,
}

struct Task {
    /// Kept past its end, since freeing it would count in the library's favour.
    future: Pin<Box<dyn Future<Output = ()>>>,
    is_finished: bool,
    signal: Arc<Signal>,
}

struct Signal {
    task: usize,
    is_queued: AtomicBool,
    ready: Arc<Mutex<VecDeque<usize>>>,
}

impl Tasks {
    pub fn spawn(&mut self, future: impl Future<Output = ()> + 'static) {
        let signal = Arc::new(Signal {
            task: self.all.len(),
            is_queued: AtomicBool::new(false),
            ready: Arc::clone(&self.ready),
        });
        self.ready.lock().unwrap().reserve(self.all.len() + 1);
        signal.wake_by_ref();
        self.all.push(Task {
            future: Box::pin(future),
            is_finished: false,
            signal,
        });
    }

    /// Polls until every task waits. False if none was ready.
    pub fn run(&mut self) -> bool {
        let polls_before = self.polls;
        while let Some(index) = self.next_ready() {
            self.polls += 1;
            assert!(self.polls < POLL_LIMIT, "the tasks never come to rest");
            let waiting = self.ready.lock().unwrap().len();
            let task = &mut self.all[index];
            task.signal.is_queued.store(false, Ordering::Relaxed);
            let waker = Waker::from(Arc::clone(&task.signal));
            let mut cx = Context::from_waker(&waker);
            task.is_finished = task.is_finished || task.future.as_mut().poll(&mut cx).is_ready();
            let mut ready = self.ready.lock().unwrap();
            let latest = (waiting..ready.len()).rfind(|place| ready[*place] != index);
            if let Some(task) = latest
                .filter(|_| self.latest_first)
                .and_then(|at| ready.remove(at))
            {
                ready.push_front(task);
            }
        }
        self.polls > polls_before
    }

    pub fn polls(&self) -> u64 {
        self.polls as u64
    }

    pub fn unfinished(&self) -> usize {
        self.all.iter().filter(|task| !task.is_finished).count()
    }

    fn next_ready(&self) -> Option<usize> {
        self.ready.lock().unwrap().pop_front()
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        if !self.is_queued.swap(true, Ordering::Relaxed) {
            self.ready.lock().unwrap().push_back(self.task);
        }
    }
}

use std::boxed::Box;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::future::poll_fn;
use std::panic::Location;
use std::pin::{Pin, pin};
use std::rc::Rc;
use std::string::{String, ToString};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;
use std::vec::Vec;
use std::{eprintln, fmt, format, thread};

use super::lock::Lock;
use super::network::Network;
use super::report::{SEED_VARIABLE, Stuck};
use super::task::Task;
use super::time::{SimClock, Timeline};
use crate::handles::Registry;

const DEFAULT_STEP_LIMIT: u64 = 5_000_000;
const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(24 * 60 * 60);

/// A wake that another runtime holds cannot be told from a lost one.
const FOREIGN_WAKES: &str = "no other thread or runtime is waited for; under #[tokio::test], tokio's channels and locks \
    hold their wakes back after 128 operations: use #[test], or wrap the test in tokio::task::unconstrained";

/// A single-thread executor whose seed picks the next task, and whose clock jumps to the next
/// timer when no task can run. Clones share one simulation.
///
/// Its async methods are for its own tasks, and cancelling them changes nothing.
#[derive(Clone)]
pub struct Sim(Rc<State>);

struct State {
    seed: u64,
    network: Arc<Network>,
    registry: Registry,
    tasks: RefCell<BTreeMap<u64, Spawned>>,
    next_task: Cell<u64>,
    ready: Arc<ReadyList>,
    /// Tasks from a [`spawner`](Sim::spawner) that have yet to join `tasks`.
    inbox: Arc<Lock<Vec<crate::Task>>>,
    idle_waiters: RefCell<Vec<(Rc<Cell<bool>>, Waker)>>,
    step_limit: Cell<u64>,
    time_limit: Cell<Duration>,
}

struct Spawned {
    future: Pin<Box<dyn Future<Output = ()>>>,
    waker: Waker,
    origin: &'static Location<'static>,
}

type ReadyList = Lock<Vec<u64>>;

struct TaskWaker {
    task: u64,
    ready: Arc<ReadyList>,
}

impl Sim {
    /// A simulation at time zero, limited to a day and five million polls.
    pub fn new(seed: u64) -> Self {
        let registry = Registry::default();
        registry.make_current();
        Self(Rc::new(State {
            registry,
            network: Arc::new(Network::new(seed)),
            seed,
            tasks: RefCell::default(),
            next_task: Cell::new(0),
            ready: Arc::default(),
            inbox: Arc::default(),
            idle_waiters: RefCell::default(),
            step_limit: Cell::new(DEFAULT_STEP_LIMIT),
            time_limit: Cell::new(DEFAULT_TIME_LIMIT),
        }))
    }

    /// The seed that replays this run.
    pub fn seed(&self) -> u64 {
        self.0.seed
    }

    /// Sets how many polls a run may take.
    pub fn set_step_limit(&self, polls: u64) {
        self.0.step_limit.set(polls);
    }

    /// Sets how far the clock may jump. Keep it short, or a keep-alive timer hides a lost wake-up.
    pub fn set_time_limit(&self, since_start: Duration) {
        self.0.time_limit.set(since_start);
    }

    /// A seeded number below `bound`, or 0 if there is none.
    pub fn random(&self, bound: usize) -> usize {
        self.0.network.random(bound)
    }

    /// Runs all tasks until `main` completes, then drops those that are left.
    ///
    /// # Errors
    /// [`Stuck`], as soon as it is certain that `main` will not complete within the limits.
    #[track_caller]
    pub fn run<T>(&self, main: impl Future<Output = T>) -> Result<T, Stuck> {
        self.0.registry.make_current();
        self.0.network.make_current();
        let _report = PanicReport(self.clone());
        let outcome = self.run_until(pin!(main));
        drop(self.0.tasks.take());
        drop(self.take_inbox());
        outcome
    }

    /// Starts a task. It runs on if the handle is dropped.
    #[track_caller]
    pub fn spawn<T: 'static>(&self, future: impl Future<Output = T> + 'static) -> Task<T> {
        let (task, waker) = self.next_task();
        let (handle, future) = Task::wrap(future);
        let spawned = Spawned {
            future: Box::pin(future),
            waker,
            origin: Location::caller(),
        };
        self.0.tasks.borrow_mut().insert(task, spawned);
        handle
    }

    /// A spawn function for a pool or an acceptor, which need one that is `Send`.
    pub fn spawner(&self) -> impl Fn(crate::Task) + Clone + Send + Sync + use<> {
        let inbox = Arc::downgrade(&self.0.inbox);
        move |task| {
            if let Some(inbox) = inbox.upgrade() {
                inbox.lock().push(task);
            }
        }
    }

    /// Lets the seed pick a task again.
    pub async fn yield_now(&self) {
        let mut yielded = false;
        poll_fn(|cx| {
            if yielded {
                return Poll::Ready(());
            }
            yielded = true;
            cx.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }

    /// Waits until no task can run. No time passes.
    pub async fn settle(&self) {
        self.until_idle(std::future::pending::<()>()).await;
    }

    /// The output of `future`, or `None` if it still waits when no task can run; it is dropped then. No time
    /// passes.
    pub async fn until_idle<F: Future>(&self, future: F) -> Option<F::Output> {
        let mut future = pin!(future);
        let idle = Rc::new(Cell::new(false));
        poll_fn(|cx| {
            // Polling the future once more here would hide a wake-up that it lost.
            if idle.get() {
                return Poll::Ready(None);
            }
            let mut waiters = self.0.idle_waiters.borrow_mut();
            waiters.retain(|(flag, _)| Rc::strong_count(flag) > 1 && !Rc::ptr_eq(flag, &idle));
            waiters.push((Rc::clone(&idle), cx.waker().clone()));
            drop(waiters);
            future.as_mut().poll(cx).map(Some)
        })
        .await
    }

    /// A clock for one connection.
    pub fn clock(&self) -> SimClock {
        SimClock::new(self.timeline().clone())
    }

    /// The fake time since the start.
    pub fn elapsed(&self) -> Duration {
        self.timeline().now()
    }

    /// Waits for `duration` of fake time.
    pub async fn sleep(&self, duration: Duration) {
        let deadline = self.elapsed().saturating_add(duration);
        let mut clock = self.clock();
        poll_fn(|cx| clock.poll_elapsed(cx, deadline)).await;
    }

    /// Moves the clock on while no task runs, as when a process is suspended.
    pub fn suspend(&self, duration: Duration) {
        self.timeline()
            .advance_to(self.elapsed().saturating_add(duration));
    }

    /// The latest frames that were written to any link, one a line, for people to read. The ends are
    /// numbered from 1 in the order in which they were made.
    pub fn transcript(&self) -> String {
        self.network().transcript.lock().to_string()
    }

    pub(super) fn stuck(&self, is_hang: bool, mut waits: Vec<String>) -> Stuck {
        waits.extend(self.0.network.describe());
        Stuck::new(is_hang, waits, &self.replay_report())
    }

    pub(super) fn timeline(&self) -> &Arc<Timeline> {
        &self.0.network.timeline
    }

    pub(super) fn network(&self) -> &Arc<Network> {
        &self.0.network
    }

    pub(super) fn step_limit(&self) -> u64 {
        self.0.step_limit.get()
    }

    pub(super) fn time_limit(&self) -> Duration {
        self.0.time_limit.get()
    }

    /// The number and the waker of a new task, which is ready to run.
    fn next_task(&self) -> (u64, Waker) {
        let task = self.0.next_task.replace(self.0.next_task.get() + 1);
        let ready = Arc::clone(&self.0.ready);
        let waker = Waker::from(Arc::new(TaskWaker { task, ready }));
        waker.wake_by_ref();
        (task, waker)
    }

    fn run_until<T>(&self, mut main: Pin<&mut impl Future<Output = T>>) -> Result<T, Stuck> {
        let (main_task, waker) = self.next_task();
        let mut steps = 0;
        while steps < self.0.step_limit.get() {
            steps += 1;
            for task in self.take_inbox() {
                self.spawn(task);
            }
            match self.pick_ready() {
                Some(task) if task == main_task => {
                    if let Poll::Ready(output) =
                        main.as_mut().poll(&mut Context::from_waker(&waker))
                    {
                        return Ok(output);
                    }
                }
                Some(task) => self.poll_task(task),
                None => self.on_idle()?,
            }
        }
        Err(self.stuck(false, self.waits()))
    }

    fn take_inbox(&self) -> Vec<crate::Task> {
        std::mem::take(&mut self.0.inbox.lock())
    }

    fn pick_ready(&self) -> Option<u64> {
        let mut ready = self.0.ready.lock();
        let index = self.random(ready.len());
        (index < ready.len()).then(|| ready.swap_remove(index))
    }

    fn poll_task(&self, task: u64) {
        // The task leaves the table while it runs, so that it can spawn.
        let Some(mut spawned) = self.0.tasks.borrow_mut().remove(&task) else {
            return;
        };
        let mut cx = Context::from_waker(&spawned.waker);
        if spawned.future.as_mut().poll(&mut cx).is_pending() {
            self.0.tasks.borrow_mut().insert(task, spawned);
        }
    }

    /// No task can run: wakes those that wait for that, or else jumps to the next timer.
    fn on_idle(&self) -> Result<(), Stuck> {
        let mut woke = false;
        for (idle, waker) in self.0.idle_waiters.take() {
            if Rc::strong_count(&idle) > 1 {
                idle.set(true);
                waker.wake();
                woke = true;
            }
        }
        if woke || self.timeline().jump_to_next_timer(self.0.time_limit.get()) {
            return Ok(());
        }
        let mut waits = self.waits();
        waits.push(FOREIGN_WAKES.into());
        Err(self.stuck(true, waits))
    }

    fn waits(&self) -> Vec<String> {
        let mut counts = BTreeMap::<_, usize>::new();
        for task in self.0.tasks.borrow().values() {
            *counts.entry(task.origin).or_default() += 1;
        }
        let tasks = counts
            .iter()
            .map(|(origin, count)| format!("tasks left of those spawned at {origin}: {count}"));
        self.0
            .registry
            .describe()
            .into_iter()
            .chain(tasks)
            .collect()
    }

    fn replay_report(&self) -> String {
        let seed = self.seed();
        let transcript = self.transcript();
        format!(
            "{self:?}; {SEED_VARIABLE}={seed} replays it in `explore`. The latest frames:\n{transcript}"
        )
    }
}

/// Prints the seed and the latest frames if it is dropped by a panic.
#[derive(Debug)]
pub(super) struct PanicReport(pub(super) Sim);

impl Drop for PanicReport {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", self.0.replay_report());
        }
    }
}

impl Wake for TaskWaker {
    fn wake(self: Arc<Self>) {
        let mut ready = self.ready.lock();
        if !ready.contains(&self.task) {
            ready.push(self.task);
        }
    }
}

impl fmt::Debug for Sim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seed {} at {:?}", self.seed(), self.elapsed())
    }
}

//! Echo servers on bare machines that share a budget, with a count of their heap alone.

use std::time::Duration;

use allocation_counter::measure;
use bytes::{Buf, Bytes};
use sansmux::http2::ServerSession;
use sansmux::yamux::Session;
use sansmux::{Action, Budget, Error, Streams, Time};
use sansmux_tests::by_hand::carry_out;
use sansmux_tests::echo::machine::{Echo, Server};
use sansmux_tests::hoarder::{Hoarder, Trick};

use super::FIXED;

pub struct Host {
    pub budget: Budget,
    pub now: Duration,
    heap: i64,
    pub peak: usize,
    /// How many calls the machines have had from their ports.
    pub calls: u64,
    pub allocations: u64,
}

/// A server, and an application that echoes.
pub trait Served {
    fn machine(&mut self) -> &mut dyn Streams;
    fn run_application(&mut self);
}

impl<S: Server> Served for (S, Echo) {
    fn machine(&mut self) -> &mut dyn Streams {
        &mut self.0
    }

    fn run_application(&mut self) {
        let _ = self.1.poll(&mut self.0);
    }
}

/// A connection whose client is a hoarder.
pub struct Victim {
    pub served: Box<dyn Served>,
    pub hoarder: Hoarder,
}

impl Host {
    pub fn new(limit: usize) -> Self {
        Self {
            budget: Budget::new(limit),
            now: Duration::ZERO,
            heap: 0,
            peak: 0,
            calls: 0,
            allocations: 0,
        }
    }

    /// Runs a step of the servers, and holds their heap against the budget.
    pub fn counted<T>(&mut self, step: impl FnOnce() -> T) -> T {
        let mut result = None;
        let counts = measure(|| result = Some(step()));
        let (stats, peak) = (
            self.budget.stats(),
            self.heap as usize + counts.bytes_max as usize,
        );
        self.heap += counts.bytes_current;
        self.peak = self.peak.max(peak);
        self.calls += 1;
        self.allocations += counts.count_total;
        let fixed = FIXED * stats.connections as usize;
        assert!(stats.peak <= stats.limit);
        assert!(
            peak <= stats.limit as usize + fixed + FIXED * usize::from(counts.bytes_current < 0),
            "{peak} bytes at {:?}: {stats:?}",
            self.now
        );
        result.unwrap()
    }

    /// Between steps, the heap is within what is reserved.
    #[track_caller]
    pub fn assert_all_is_reserved(&self) {
        let stats = self.budget.stats();
        let most = stats.used as usize + FIXED * stats.connections as usize;
        assert!(self.heap as usize <= most, "{} bytes: {stats:?}", self.heap);
    }

    pub fn serve(&mut self, is_http2: bool) -> Box<dyn Served> {
        let budget = self.budget.clone();
        self.counted(|| -> Box<dyn Served> {
            if is_http2 {
                let config = sansmux::http2::Config::default().untrusted(&budget);
                return Box::new((ServerSession::new(config.unwrap()), Echo::default()));
            }
            let config = sansmux::yamux::Config::default().untrusted(&budget);
            Box::new((Session::server(config.unwrap()), Echo::default()))
        })
    }

    pub fn victim(&mut self, is_http2: bool, trick: Trick, streams: usize) -> Victim {
        Victim {
            served: self.serve(is_http2),
            hoarder: Hoarder::new(is_http2, trick, streams),
        }
    }

    pub fn hang_up(&mut self, served: Box<dyn Served>) {
        self.counted(|| drop(served));
    }

    /// Has the hoarder send up to `most` bytes. Gives the outcome once there is one.
    pub fn turn(&mut self, victim: &mut Victim, most: usize) -> Option<Result<(), Error>> {
        let input = victim.hoarder.output(self.now, most);
        let output = self.exchange(&mut *victim.served, &input, victim.hoarder.trick.reads());
        victim.hoarder.receive(&output);
        victim.served.machine().outcome()
    }

    /// One turn of a port: input in a block that the machine may keep, the timer, and the output if it `is_read`.
    pub fn exchange(&mut self, served: &mut dyn Served, input: &[u8], is_read: bool) -> Vec<u8> {
        let now = Time::ZERO + self.now;
        let is_due = served.machine().deadline().is_some_and(|at| at <= now);
        let mut output = Vec::new();
        if input.is_empty() && !is_due && !served.machine().needs_poll() {
            return output;
        }
        // The block is the port's own until the machine keeps it, so only a large budget is given one.
        let shares = self.budget.stats().limit >= 32 << 20;
        self.counted(|| {
            let machine = served.machine();
            match shares {
                true => machine.receive_shared(now, Bytes::copy_from_slice(input), input.len()),
                false => machine.receive(now, input),
            }
            if is_due {
                machine.tick(now);
            }
        });
        while let Some(action) = self.counted(|| {
            served.run_application();
            served.machine().poll_action(now)
        }) {
            if let Action::NeedWrite(batch) = &action {
                if !is_read {
                    // The transport takes nothing, and the batch stays with the machine.
                    self.counted(|| carry_out(served.machine(), now, action, 0));
                    break;
                }
                output.reserve(batch.remaining());
                batch
                    .slices()
                    .for_each(|slice| output.extend_from_slice(slice));
            }
            self.counted(|| carry_out(served.machine(), now, action, usize::MAX));
        }
        output
    }
}

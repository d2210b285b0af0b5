//! Slow runs: default settings, a link shaped like a socket, and applications that take their time.
//!
//! One end sends a message on each stream and the other reads them all. Two oracles judge the run:
//!
//! - A message that was finished reaches the reader, or its sender is told by a handle or the outcome.
//! - No deadline ends a stream or the connection, since both ends are heard and none pauses for 5
//!   minutes. A close's own timeout and an application that has stopped accepting are excused.

mod plan;

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use futures::future::join_all;
use futures::{AsyncWriteExt, FutureExt};
use sansmux::testing::{Pattern, Sim, Task};
use sansmux::{Connection, Error, ErrorKind, Urgency};
use sansmux_tests::handle_wire::{HandleWire, Http, post};
use sansmux_tests::harness::{HOUR, Halves, HandlePair, inner, payload};

use crate::setup::{self};
use plan::{Ending, Plan, Reader};

/// Longer than any run.
const PATIENT: Duration = Duration::from_secs(20 * HOUR.as_secs());

/// A message starts with its number, since the ids of streams that are dropped early stay unknown.
const NUMBER_LEN: usize = size_of::<u16>();

struct Run {
    sim: Sim,
    plan: Plan,
    /// The numbers of the messages whose senders saw no error.
    sent: RefCell<BTreeSet<u16>>,
    delivered: RefCell<BTreeSet<u16>>,
    /// Every error that either application got.
    errors: RefCell<Vec<Error>>,
}

/// How the streams of a run start.
trait Open: HandleWire {
    async fn open_with_head(&self, len: usize) -> Result<Halves, Error>;
}

impl Open for Connection {
    async fn open_with_head(&self, _: usize) -> Result<Halves, Error> {
        HandleWire::open(self).await
    }
}

impl Open for Http {
    async fn open_with_head(&self, len: usize) -> Result<Halves, Error> {
        let mut request = post();
        let filler = "~".repeat(len).parse().expect("a valid value");
        request.headers_mut().insert("x-filler", filler);
        self.client().open(request).await.map(Halves::from)
    }
}

pub fn simulate(seed: u64, is_traced: bool) {
    let sim = Sim::new(seed);
    let run = Rc::new(Run {
        sim: sim.clone(),
        plan: Plan::new(&sim),
        sent: RefCell::default(),
        delivered: RefCell::default(),
        errors: RefCell::default(),
    });
    if is_traced {
        eprintln!("{:?}", run.plan);
    }
    let result = match run.plan.wire {
        setup::Wire::Yamux => sim.run(run.main::<Connection>()),
        setup::Wire::Http2 => sim.run(run.main::<Http>()),
    };
    if let Err(stuck) = result {
        panic!("the run hangs: {stuck}");
    }
}

impl Run {
    async fn main<W: Open>(self: Rc<Self>) {
        let (sim, plan) = (&self.sim, &self.plan);
        let pair = HandlePair::<W>::over(sim, plan.faults()).await;
        for pipe in [pair.to_server, pair.to_client] {
            sim.spawn(plan::vary(sim.clone(), pipe));
        }
        let opened = sim.spawn(self.clone().open_all(pair.client.clone()));
        let accepted = sim.spawn(self.clone().accept_all(pair.server.clone()));
        let mut ends = [
            (pair.client, pair.client_driver, opened),
            (pair.server, pair.server_driver, accepted),
        ];
        if plan.is_download {
            ends.reverse();
        }
        let [(sender, sending, senders), (reader, reading, readers)] = ends;
        let mut readers = Box::pin(async { join_all(readers.await).await }.fuse());

        join_all(senders.await).await;
        match plan.ending {
            Ending::Drop => drop(sender),
            Ending::CloseWithin(timeout) => drop(sender.close(timeout).await),
            Ending::ClosePatiently => drop(sender.close(PATIENT).await),
            Ending::CloseAfterTheReader => {
                let excused = sim.sleep(if plan.excuses_deadlines() {
                    HOUR
                } else {
                    PATIENT
                });
                futures::future::select(&mut readers, Box::pin(excused)).await;
                drop(sender.close(PATIENT).await);
            }
        }
        let outcome = sending.await;
        let readers_outcome = reading.await;
        if !futures::future::FusedFuture::is_terminated(&readers) {
            readers.await;
        }
        self.check_nothing_is_lost_in_silence(&outcome, reader.stats().refused_streams);
        self.check_no_deadline_passed([outcome, readers_outcome]);
    }

    fn check_nothing_is_lost_in_silence(&self, outcome: &Result<(), Error>, refused: u64) {
        let lost = &*self.sent.borrow() - &*self.delivered.borrow();
        // An application that has stopped accepting does not go on reading, and its refusals can
        // come too late for a close that has reached its deadline.
        let is_excused = self.plan.stops_accepting()
            && self.plan.hurries_close()
            && lost.len() as u64 <= refused;
        assert!(
            lost.is_empty() || outcome.is_err() || is_excused,
            "messages are lost in silence: {} of {}; the readers got {:?}",
            lost.len(),
            self.plan.messages.len(),
            self.errors.borrow().first()
        );
    }

    fn check_no_deadline_passed(&self, outcomes: [Result<(), Error>; 2]) {
        if self.plan.excuses_deadlines() {
            return;
        }
        let mut errors = outcomes.into_iter().filter_map(Result::err);
        let error = errors.next().or(self.errors.borrow().first().cloned());
        assert!(error.is_none(), "an honest peer is cut off: {error:?}");
        assert_eq!(self.delivered.borrow().len(), self.plan.messages.len());
    }

    async fn open_all(self: Rc<Self>, client: impl Open) -> Vec<Task<()>> {
        let mut tasks = Vec::new();
        for number in 0..self.plan.messages.len() as u16 {
            let Some(stream) = self.note(client.open_with_head(self.plan.head_len).await) else {
                break;
            };
            if self.plan.head_len > 1 {
                stream.tx.set_urgency(Urgency::LOWEST);
            }
            tasks.push(self.start(stream, number, !self.plan.is_download));
        }
        tasks
    }

    async fn accept_all(self: Rc<Self>, server: impl HandleWire) -> Vec<Task<()>> {
        let [first_pause, pause] = self.plan.accept_pauses;
        let mut tasks = Vec::new();
        self.sim.sleep(first_pause).await;
        for number in 0..self.plan.messages.len() as u16 {
            // Streams that were refused never come.
            let too_late = Box::pin(self.sim.sleep(HOUR).map(|()| Ok(None)));
            let accepted = futures::future::select(Box::pin(server.accept()), too_late).await;
            let Some(Some(stream)) = self.note(accepted.factor_first().0) else {
                break;
            };
            tasks.push(self.start(stream, number, self.plan.is_download));
            self.sim.sleep(pause).await;
        }
        tasks
    }

    fn start(self: &Rc<Self>, stream: Halves, number: u16, sends: bool) -> Task<()> {
        let run = self.clone();
        self.sim.spawn(async move {
            let result = if sends {
                run.send(stream, number).await
            } else {
                run.read(stream).await
            };
            run.note(result);
        })
    }

    async fn send(&self, mut stream: Halves, number: u16) -> Result<(), Error> {
        if self.plan.flushes_first {
            stream.tx.flush().await.map_err(inner)?;
        }
        let len = self.plan.messages[usize::from(number)];
        let body = payload(number.into(), 0, len);
        let message = [&number.to_be_bytes()[..], &body].concat();
        stream.tx.send(message.into()).await?;
        stream.tx.finish()?;
        if !self.plan.drops {
            stream.rx.recv().await?;
        }
        self.sent.borrow_mut().insert(number);
        Ok(())
    }

    async fn read(&self, mut stream: Halves) -> Result<(), Error> {
        // An HTTP/2 server that has answered and dropped a request stops it, unless it has ended.
        let is_response = self.plan.is_download && self.plan.wire == setup::Wire::Http2;
        if is_response {
            let _ = stream.tx.finish();
        }
        let mut reset = stream.tx.wait_reset();
        let (mut message, mut reader) = (Vec::new(), self.plan.reader);
        loop {
            let wanted = match reader {
                Reader::Prompt => usize::MAX,
                Reader::Steady(count, _) | Reader::Paused(count, _) => message.len() + count,
            };
            if !read_up_to(&mut stream, &mut message, wanted).await? {
                break;
            }
            if let Reader::Steady(_, pause) | Reader::Paused(_, pause) = reader {
                self.sim.sleep(pause).await;
            }
            if let Reader::Paused(..) = reader {
                reader = Reader::Prompt;
            }
            if let Some(Some(error)) = (&mut reset).now_or_never()
                && error.kind() == ErrorKind::Reset
                && self.plan.reset_loses_unread
            {
                return Err(error);
            }
        }
        let (number, body) = (message.split_first_chunk::<NUMBER_LEN>()).expect("a whole message");
        let number = u16::from_be_bytes(*number);
        assert_eq!(body.len(), self.plan.messages[usize::from(number)]);
        assert!(Pattern::new(number.into()).matches(0, body));
        self.delivered.borrow_mut().insert(number);
        if is_response {
            return Ok(());
        }
        if matches!(self.plan.reader, Reader::Prompt) {
            self.sim.sleep(self.plan.finish_pause).await;
        }
        stream.tx.finish()
    }

    fn note<T>(&self, result: Result<T, Error>) -> Option<T> {
        result
            .map_err(|error| self.errors.borrow_mut().push(error))
            .ok()
    }
}

/// Reads until `message` has `len` bytes. False if the stream ends first.
async fn read_up_to(stream: &mut Halves, message: &mut Vec<u8>, len: usize) -> Result<bool, Error> {
    while message.len() < len {
        match stream
            .rx
            .body()
            .await?
            .recv_up_to(len - message.len())
            .await?
        {
            Some(piece) => message.extend_from_slice(&piece),
            None => return Ok(false),
        }
    }
    Ok(true)
}

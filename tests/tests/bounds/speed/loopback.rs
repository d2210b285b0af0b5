//! A transport and a clock that never allocate, unlike those of `sansmux::testing`.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io::{self, IoSlice, Read};
use std::rc::Rc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use sansmux::{Clock, Time, Transport};

use crate::formula::MIB;

const CAPACITY: usize = MIB;

#[derive(Clone)]
pub struct Socket {
    incoming: Rc<RefCell<Pipe>>,
    outgoing: Rc<RefCell<Pipe>>,
}

#[derive(Default)]
struct Pipe {
    bytes: VecDeque<u8>,
    writes: u64,
    /// The reader of an empty pipe, or the writer of a full one.
    waiter: Option<Waker>,
}

impl Socket {
    pub fn pair() -> [Self; 2] {
        let [there, back] = [(); 2].map(|()| {
            Rc::new(RefCell::new(Pipe {
                bytes: VecDeque::with_capacity(CAPACITY),
                ..Pipe::default()
            }))
        });
        [(back.clone(), there.clone()), (there, back)]
            .map(|(incoming, outgoing)| Self { incoming, outgoing })
    }

    /// How many writes have taken bytes.
    pub fn writes(&self) -> u64 {
        self.outgoing.borrow().writes
    }
}

impl Pipe {
    fn moved(&mut self, cx: &Context<'_>, count: usize) -> Poll<io::Result<usize>> {
        if count == 0 {
            self.waiter = Some(cx.waker().clone());
            return Poll::Pending;
        }
        if let Some(waiter) = self.waiter.take() {
            waiter.wake();
        }
        Poll::Ready(Ok(count))
    }
}

impl Transport for Socket {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let mut pipe = self.incoming.borrow_mut();
        let count = buffer.len().min(pipe.bytes.len());
        pipe.bytes.read_exact(&mut buffer[..count])?;
        pipe.moved(cx, count)
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut pipe = self.outgoing.borrow_mut();
        let before = pipe.bytes.len();
        for slice in slices {
            let room = CAPACITY - pipe.bytes.len();
            pipe.bytes.extend(&slice[..slice.len().min(room)]);
        }
        let count = pipe.bytes.len() - before;
        pipe.writes += u64::from(count > 0);
        pipe.moved(cx, count)
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        panic!("the connection closed while it was measured");
    }

    fn is_vectored(&self) -> bool {
        true
    }
}

#[derive(Clone, Default)]
pub struct ManualClock {
    now: Rc<Cell<Time>>,
    alarm: Rc<RefCell<Option<(Time, Waker)>>>,
}

impl ManualClock {
    pub fn advance(&self, duration: Duration) {
        self.now.set(self.now() + duration);
        if let Some((_, waker)) = (self.alarm.borrow_mut()).take_if(|(at, _)| *at <= self.now()) {
            waker.wake();
        }
    }
}

impl Clock for ManualClock {
    fn now(&self) -> Time {
        self.now.get()
    }

    fn poll_until(&mut self, cx: &mut Context<'_>, deadline: Time) -> Poll<()> {
        if deadline <= self.now() {
            return Poll::Ready(());
        }
        self.alarm.replace(Some((deadline, cx.waker().clone())));
        Poll::Pending
    }
}

//! A transport between threads, and a clock that stands still.

use std::collections::VecDeque;
use std::io::{self, IoSlice, Read};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use sansmux::{Clock, Time, Transport};
use shuttle::sync::Mutex;

/// Less than a few frames, so that writes wait too.
const CAPACITY: usize = 48;

#[derive(Default)]
struct Pipe {
    bytes: VecDeque<u8>,
    is_closed: bool,
    /// The reader of an empty pipe, or the writer of a full one.
    waiter: Option<Waker>,
}

impl Pipe {
    fn wake(&mut self) {
        self.waiter.take().into_iter().for_each(Waker::wake);
    }

    fn wait<T>(&mut self, cx: &Context<'_>) -> Poll<T> {
        self.waiter = Some(cx.waker().clone());
        Poll::Pending
    }

    fn close(&mut self) {
        self.is_closed = true;
        self.wake();
    }
}

pub struct End {
    input: Arc<Mutex<Pipe>>,
    output: Arc<Mutex<Pipe>>,
}

pub fn link() -> (End, End) {
    let (up, down) = (Arc::default(), Arc::default());
    let end = |input, output| End {
        input: Arc::clone(input),
        output: Arc::clone(output),
    };
    (end(&down, &up), end(&up, &down))
}

impl Transport for End {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        let mut pipe = self.input.lock().unwrap();
        if pipe.bytes.is_empty() && !pipe.is_closed {
            return pipe.wait(cx);
        }
        pipe.wake();
        Poll::Ready(pipe.bytes.read(buffer))
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let mut pipe = self.output.lock().unwrap();
        if pipe.is_closed {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        let count = slices[0].len().min(CAPACITY - pipe.bytes.len());
        if count == 0 {
            return pipe.wait(cx);
        }
        pipe.bytes.extend(&slices[0][..count]);
        pipe.wake();
        Poll::Ready(Ok(count))
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.output.lock().unwrap().close();
        Poll::Ready(Ok(()))
    }
}

impl Drop for End {
    fn drop(&mut self) {
        for pipe in [&self.input, &self.output] {
            if let Ok(mut pipe) = pipe.lock() {
                pipe.close();
            }
        }
    }
}

#[derive(Clone)]
pub struct StoppedClock;

impl Clock for StoppedClock {
    fn now(&self) -> Time {
        Time::ZERO
    }

    fn poll_until(&mut self, _: &mut Context<'_>, deadline: Time) -> Poll<()> {
        if deadline == Time::ZERO {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }
}

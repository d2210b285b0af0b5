//! A swarm polls its muxer after every message.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use futures::executor::block_on;
use futures::{AsyncRead, AsyncWrite, AsyncWriteExt};
use libp2p_core::muxing::StreamMuxerExt;
use libp2p_core::upgrade::OutboundConnectionUpgrade;
use sansmux_libp2p::{Config, Muxer, Substream};

const MESSAGE: &[u8] = b"a message";

/// A transport to a silent peer, and the waker of the task on it.
#[derive(Default)]
struct Seen {
    written: Mutex<Vec<u8>>,
    flushes: AtomicUsize,
    wakes: AtomicUsize,
    is_full: bool,
}

impl Seen {
    fn messages(&self) -> usize {
        let written = self.written.lock().unwrap();
        let windows = written.windows(MESSAGE.len());
        windows.filter(|it| *it == MESSAGE).count()
    }
}

impl Wake for Seen {
    fn wake(self: Arc<Self>) {
        self.wakes.fetch_add(1, Relaxed);
    }
}

struct Io(Arc<Seen>);

impl AsyncRead for Io {
    fn poll_read(self: Pin<&mut Self>, _: &mut Context, _: &mut [u8]) -> Poll<io::Result<usize>> {
        Poll::Pending
    }
}

impl AsyncWrite for Io {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, data: &[u8]) -> Poll<io::Result<usize>> {
        if self.0.is_full {
            return Poll::Pending;
        }
        self.0.written.lock().unwrap().extend(data);
        Poll::Ready(Ok(data.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        self.0.flushes.fetch_add(1, Relaxed);
        Poll::Ready(Ok(()))
    }

    fn poll_close(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

/// One turn of a swarm's task, which opens `count` streams and writes to each.
fn burst(seen: &Arc<Seen>, count: usize) -> (Muxer<Io>, Vec<Substream>) {
    let waker = Waker::from(seen.clone());
    let cx = &mut Context::from_waker(&waker);
    let mut muxer = block_on(Config::default().upgrade_outbound(Io(seen.clone()), "")).unwrap();
    let streams = (0..count).map(|_| {
        let Poll::Ready(Ok(mut stream)) = muxer.poll_outbound_unpin(cx) else {
            panic!("no stream opens");
        };
        block_on(stream.write_all(MESSAGE)).unwrap();
        assert!(muxer.poll_unpin(cx).is_pending());
        stream
    });
    let streams = streams.collect();
    (muxer, streams)
}

/// Gives the task a turn, of two polls, for as long as it is woken.
fn settle(seen: &Arc<Seen>, muxer: &mut Muxer<Io>) {
    let waker = Waker::from(seen.clone());
    for _ in 0..10 {
        if seen.wakes.swap(0, Relaxed) == 0 {
            return;
        }
        for _ in 0..2 {
            let event = muxer.poll_unpin(&mut Context::from_waker(&waker));
            assert!(event.is_pending());
        }
    }
    panic!("the task spins");
}

#[test]
fn a_burst_goes_out_in_a_few_records_and_starts_before_it_ends() {
    let seen = Arc::new(Seen::default());
    let (mut muxer, _streams) = burst(&seen, 100);
    assert!(seen.messages() >= 80);
    settle(&seen, &mut muxer);
    assert_eq!(seen.messages(), 100);
    assert!(seen.flushes.load(Relaxed) <= 8);
}

#[test]
fn a_muxer_that_is_dropped_after_a_poll_has_written() {
    let seen = Arc::new(Seen::default());
    let (muxer, _streams) = burst(&seen, 1);
    drop(muxer);
    assert_eq!(seen.messages(), 1);
}

#[test]
fn a_full_transport_lets_the_task_rest() {
    let seen = Arc::new(Seen {
        is_full: true,
        ..Seen::default()
    });
    let (mut muxer, _streams) = burst(&seen, 100);
    settle(&seen, &mut muxer);
    assert_eq!(seen.messages(), 0);
}

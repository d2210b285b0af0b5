//! The link that is shaped like a socket.

use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::time::Duration;

use sansmux::Transport;
use sansmux::testing::{End, Faults, Sim, explore};
use sansmux_tests::harness::SECOND;

async fn write(end: &mut End, len: usize) -> io::Result<usize> {
    let bytes = vec![7; len];
    poll_fn(|cx| end.poll_write(cx, &[IoSlice::new(&bytes)])).await
}

/// Reads until `len` bytes have come or the input ends, and says how many came.
async fn read(end: &mut End, len: usize) -> (usize, io::Result<()>) {
    let (mut buffer, mut count) = (vec![0; len], 0);
    while count < len {
        match poll_fn(|cx| end.poll_read(cx, &mut buffer[count..])).await {
            Ok(more @ 1..) => count += more,
            ending => return (count, ending.map(drop)),
        }
    }
    (count, Ok(()))
}

/// It carries ten packets of 1,024 bytes a second, and holds a hundred.
fn socket(sim: &Sim) -> (End, End) {
    let faults = Faults::default().capacity(1 << 20).bandwidth(10_240);
    sim.link(faults.send_buffer(102_400))
}

#[test]
fn a_flush_returns_at_once_and_a_full_buffer_takes_writes_when_half_empty() {
    explore(0..1, async |sim| {
        let (mut near, mut far) = socket(&sim);
        sim.spawn(async move { read(&mut far, 1 << 20).await });
        assert_eq!(write(&mut near, 1 << 20).await.unwrap(), 102_400);
        poll_fn(|cx| near.poll_flush(cx)).await.unwrap();
        assert_eq!(sim.elapsed(), Duration::ZERO);
        assert_eq!(write(&mut near, 1 << 20).await.unwrap(), 51_200);
        assert_eq!(sim.elapsed(), 49 * SECOND / 10);
    });
}

#[test]
fn a_reader_that_takes_nothing_blocks_the_writer_until_it_reads() {
    explore(0..1, async |sim| {
        let (mut near, mut far) = sim.link(Faults::default().send_buffer(1000).capacity(300));
        assert_eq!(write(&mut near, 5000).await.unwrap(), 1000);
        let writer = sim.spawn(async move { (write(&mut near, 5000).await.unwrap(), near) });
        sim.sleep(SECOND).await;
        assert!(!writer.is_finished());
        read(&mut far, 200).await.1.unwrap();
        assert_eq!(writer.await.0, 500);
    });
}

#[test]
fn each_direction_has_its_own_rate_and_delay_which_change_for_bytes_that_wait() {
    explore(0..1, async |sim| {
        let (mut near, mut far) = socket(&sim);
        far.outgoing().set_bandwidth(102_400);
        far.outgoing().set_delay(SECOND);
        write(&mut far, 102_400).await.unwrap();
        write(&mut near, 102_400).await.unwrap();
        read(&mut near, 102_400).await.1.unwrap();
        assert_eq!(sim.elapsed().as_secs(), 2);

        // 21 packets have left at the old rate, and the other 79 take a second each.
        near.outgoing().set_bandwidth(1024);
        read(&mut far, 102_400).await.1.unwrap();
        assert_eq!(sim.elapsed().as_secs(), 81);
    });
}

#[test]
fn a_dropped_end_sends_its_buffer_unless_the_peer_speaks() {
    explore(0..1, async |sim| {
        for speaks in [false, true] {
            let (mut near, mut far) = socket(&sim);
            write(&mut near, 100_000).await.unwrap();
            drop(near);
            sim.sleep(SECOND).await;
            if speaks {
                write(&mut far, 1).await.unwrap();
            }
            let (count, ending) = read(&mut far, 200_000).await;
            if speaks {
                assert_eq!(ending.unwrap_err().kind(), io::ErrorKind::ConnectionReset);
                assert_eq!(count, 11 * 1024);
                write(&mut far, 1).await.unwrap_err();
            } else {
                assert_eq!((count, ending.unwrap()), (100_000, ()));
            }
        }
    });
}

#[test]
fn an_end_that_is_dropped_over_unread_input_resets_the_link() {
    explore(0..1, async |sim| {
        let (mut near, mut far) = socket(&sim);
        write(&mut far, 1).await.unwrap();
        sim.sleep(SECOND).await;
        write(&mut near, 100_000).await.unwrap();
        drop(near);
        let (count, ending) = read(&mut far, 200_000).await;
        assert_eq!(ending.unwrap_err().kind(), io::ErrorKind::ConnectionReset);
        assert_eq!(count, 1024);
    });
}

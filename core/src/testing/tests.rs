use std::cell::RefCell;
use std::future::{pending, poll_fn};
use std::io::IoSlice;
use std::rc::Rc;
use std::time::Duration;
use std::vec::Vec;

use crate::Transport;

use super::{End, Faults, Pattern, Sim, Stuck};

fn run<T: 'static>(seed: u64, main: impl AsyncFnOnce(Sim) -> T + 'static) -> Result<T, Stuck> {
    let sim = Sim::new(seed);
    sim.set_step_limit(1000);
    let handle = sim.clone();
    sim.run(async move { main(handle).await })
}

async fn write(end: &mut End, bytes: &[u8]) -> usize {
    let slices = [IoSlice::new(bytes)];
    poll_fn(|cx| end.poll_write(cx, &slices)).await.unwrap()
}

async fn read(end: &mut End) -> usize {
    let mut buffer = [0; 4096];
    poll_fn(|cx| end.poll_read(cx, &mut buffer)).await.unwrap()
}

#[test]
fn the_seed_decides_the_order_of_tasks() {
    let order = |seed| {
        run(seed, async |sim| {
            let order = Rc::new(RefCell::new(Vec::new()));
            for task in 0..10 {
                let order = Rc::clone(&order);
                sim.spawn(async move { order.borrow_mut().push(task) });
            }
            sim.settle().await;
            order.take()
        })
    };
    assert_eq!(order(1), order(1));
    assert_ne!(order(1), order(2));
}

#[test]
fn hangs_and_spins_are_reported() {
    let hang = run(0, async |_| pending::<()>().await);
    assert!(hang.unwrap_err().is_hang());
    let late = run(0, async |sim| sim.sleep(Duration::MAX).await);
    assert!(late.unwrap_err().is_hang());
    let spin = run(0, async |sim| {
        loop {
            sim.yield_now().await;
        }
    });
    assert_eq!(spin.map_err(|stuck| stuck.is_hang()), Err::<(), _>(false));
}

#[test]
fn bytes_arrive_only_after_a_flush_and_their_time_on_the_link() {
    let arrival = run(0, async |sim| {
        let second = Duration::from_secs(1);
        let (mut near, mut far) = sim.link(Faults::default().delay(second).bandwidth(100));
        assert_eq!(write(&mut near, &[0; 200]).await, 200);
        sim.sleep(10 * second).await;
        assert_eq!(sim.until_idle(read(&mut far)).await, None);
        poll_fn(|cx| near.poll_flush(cx)).await.unwrap();
        (read(&mut far).await, sim.elapsed().as_secs())
    });
    assert_eq!(arrival, Ok((200, 13)));
}

#[test]
fn a_full_link_blocks_its_writer_until_it_is_read() {
    let accepted = run(0, async |sim| {
        let (mut near, mut far) = sim.link(Faults::default().capacity(10));
        while sim.until_idle(write(&mut near, &[0; 7])).await.is_some() {}
        let before = near.outgoing().written();
        sim.spawn(async move { (read(&mut far).await, pending::<()>().await) });
        (before, write(&mut near, &[0; 50]).await)
    });
    assert_eq!(accepted, Ok((20, 10)));
}

#[test]
fn the_pattern_depends_on_the_stream_and_the_whole_offset() {
    let bytes = Pattern::new(1).bytes(0, 100);
    assert!(Pattern::new(1).matches(13, &bytes[13..]));
    assert!(!Pattern::new(2).matches(0, &bytes));
    assert!((0..64).all(|bit| !Pattern::new(1).matches(1 << bit, &bytes)));
}

//! The simulation, its links and their faults, as a user's tests use them.

#![allow(warnings)]

use std::cell::Cell;
use std::future::{pending, poll_fn, ready};
use std::io::{self, ErrorKind, IoSlice};
use std::rc::Rc;
use std::time::Duration;

use sansmux::bytes::Bytes;
use sansmux::testing::{End, Faults, Pair, Pattern, Pipe, Sim, SimClock, Stuck, Task, explore};
use sansmux::yamux::{Config, Session};
use sansmux::{Clock, Streams, Time, Transport};

type Outcome = Result<(), Box<dyn std::error::Error>>;

const SECOND: Duration = Duration::from_secs(1);

fn main() -> Outcome {
    let runs = Rc::new(Cell::new(0));
    explore(0_u64..3, |sim: Sim| {
        let runs = runs.clone();
        async move {
            tasks_and_time(&sim).await;
            watched_pipe(&sim).await.unwrap();
            broken_pipes(&sim).await.unwrap();
            runs.set(runs.get() + 1);
        }
    });
    assert_ne!(runs.get(), 0);
    seeds_and_limits();
    pair_over_faults()
}

async fn tasks_and_time(sim: &Sim) {
    let clock: SimClock = sim.clock();
    let (start, clone): (Time, Sim) = (clock.now(), sim.clone());
    let task: Task<u8> = sim.spawn(async move {
        let () = clone.sleep(SECOND).await;
        7
    });
    let () = sim.yield_now().await;
    let () = sim.settle().await;
    assert!(!task.is_finished());
    assert_eq!(task.await, 7);
    sim.suspend(SECOND);
    let elapsed: Duration = sim.elapsed();
    assert_eq!(
        [elapsed, clock.now().duration_since(start)],
        [2 * SECOND; 2]
    );

    let outputs: [Option<u8>; 2] = [
        sim.until_idle(ready(1)).await,
        sim.until_idle(pending()).await,
    ];
    assert_eq!(outputs, [Some(1), None]);
}

async fn write(end: &mut End, bytes: &[u8]) -> io::Result<usize> {
    poll_fn(|cx| end.poll_write(cx, &[IoSlice::new(bytes)])).await
}

async fn flush(end: &mut End) -> io::Result<()> {
    poll_fn(|cx| end.poll_flush(cx)).await
}

async fn read(end: &mut End) -> io::Result<usize> {
    poll_fn(|cx| end.poll_read(cx, &mut [0; 8])).await
}

async fn watched_pipe(sim: &Sim) -> io::Result<()> {
    let (mut near, mut far): (End, End) = sim.link(Faults::default());
    let pipe: Pipe = near.outgoing();
    pipe.record();
    assert_eq!(write(&mut near, b"abc").await?, 3);
    let counts: (u64, usize, u64) = (pipe.written(), pipe.unflushed(), pipe.delivered());
    assert_eq!(counts, (3, 3, 0));
    let recorded: Vec<u8> = pipe.take_recorded();
    assert_eq!(recorded, b"abc");

    pipe.hold_flushes(true);
    assert!(sim.until_idle(flush(&mut near)).await.is_none());
    pipe.hold_flushes(false);
    pipe.stall(true);
    flush(&mut near).await?;
    assert!(sim.until_idle(read(&mut far)).await.is_none());
    pipe.stall(false);
    assert_eq!(read(&mut far).await?, 3);
    assert_eq!(pipe.delivered(), 3);

    pipe.black_hole();
    write(&mut near, b"lost").await?;
    flush(&mut near).await?;
    assert!(sim.until_idle(read(&mut far)).await.is_none());
    Ok(())
}

async fn broken_pipes(sim: &Sim) -> io::Result<()> {
    let (mut near, mut far) = sim.link(Faults::default());
    near.outgoing().write_zero();
    assert_eq!(write(&mut near, b"a").await?, 0);
    far.outgoing().fail_writes(ErrorKind::BrokenPipe);
    assert_eq!(
        write(&mut far, b"a").await.unwrap_err().kind(),
        ErrorKind::BrokenPipe
    );

    let (mut near, mut far) = sim.link(Faults::default());
    near.outgoing().cut(Ok(()));
    assert_eq!(read(&mut far).await?, 0);
    far.outgoing().cut(Err(ErrorKind::ConnectionReset));
    assert_eq!(
        read(&mut near).await.unwrap_err().kind(),
        ErrorKind::ConnectionReset
    );
    Ok(())
}

fn seeds_and_limits() {
    let (sim, twin) = (Sim::new(7_u64), Sim::new(7));
    assert_eq!(sim.seed(), 7_u64);
    let number: usize = sim.random(1_000_usize);
    assert!(number < 1_000);
    assert_eq!(number, twin.random(1_000));

    sim.set_time_limit(SECOND);
    let stuck: Stuck = sim
        .clone()
        .run(async move { sim.sleep(2 * SECOND).await })
        .unwrap_err();
    assert!(stuck.is_hang());

    twin.set_step_limit(100_u64);
    let busy: Result<(), Stuck> = twin.clone().run(async move {
        loop {
            twin.yield_now().await;
        }
    });
    assert!(!busy.unwrap_err().is_hang());
}

fn pair_over_faults() -> Outcome {
    let faults: Faults = Faults::default()
        .capacity(64_usize)
        .short_io(true)
        .pending(true)
        .vectored(false)
        .delay(Duration::from_millis(1))
        .bandwidth(1_000_000_u32);
    let sim = Sim::new(1);
    let (client, server) = (
        Session::client(Config::default()),
        Session::server(Config::default()),
    );
    let mut pair: Pair<Session, Session> = Pair::over(&sim, faults, client, server);

    let pattern: Pattern = Pattern::new(1_u64);
    let payload: Vec<u8> = pattern.bytes(0_u64, 1_000_usize);
    let near = pair.client.open()?;
    assert!(
        pair.client
            .send(near, &mut Bytes::from(payload))?
            .is_ready()
    );
    pair.client.finish(near)?;
    let stepped: bool = pair.step();
    assert!(stepped);
    let accepted: Result<_, Stuck> = pair.run_until(|pair| pair.server.accept());
    let far = accepted??.expect("a stream");
    let received = pair.run_until(|pair| pair.server.recv_to_end(far, 1_000))??;
    assert_eq!(received.len(), 1_000);
    assert!(pattern.matches(0_u64, &received) && !pattern.matches(1, &received));

    let before: Time = pair.now();
    pair.advance(SECOND);
    pair.settle();
    assert_eq!(pair.now(), before + SECOND);
    let pipes: [Pipe; 2] = [pair.to_server(), pair.to_client()];
    assert!(pipes[0].delivered() > pipes[1].delivered());
    let transcript: String = sim.transcript();
    assert!(!transcript.is_empty());
    Ok(())
}

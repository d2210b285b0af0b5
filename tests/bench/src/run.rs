//! One run of one load with one contestant, in this process.

use std::{net::TcpStream, thread};

use anyhow::{Result, bail, ensure};
use futures_util::future::BoxFuture;
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::{
    blocking,
    client::Task,
    contestants::{
        Contestant, H2, Kind, Library, RawTcp, SansmuxHttp2, SansmuxYamux, Setup, TokioYamux, Yamux,
    },
    director::Director,
    executor::Executor,
    heap, link,
    loads::{Load, Meter},
    pattern::Pattern,
    requests, server, socket,
    stage::{Report, Shelf, Stage},
    workloads::Workload,
};

/// Room under a raised stream limit for the streams that are not idle.
const BUSY_STREAMS: u32 = 1000;

/// Returns the figures. Both ends live until the process exits, so that no teardown races the
/// verdict: call this once a process.
pub fn run(workload: &Workload, contestant: Contestant) -> Result<Vec<f64>> {
    ensure!(
        heap::is_counted() || !workload.load.counts_heap(),
        "only sansmux-bench-counting can run this workload in its own process"
    );
    if workload.load == Load::Requests {
        return Ok(vec![requests::measure(contestant.kind, workload.duration)?]);
    }
    if workload.load == Load::Blocking {
        return blocking::measure(contestant.kind, workload.duration);
    }
    let idle = workload.load.idle_streams();
    let setup = Setup {
        executor: workload.executor,
        tuning: contestant.tuned.then(|| workload.load.tuning()),
        stream_limit: (idle > 0).then_some(idle + BUSY_STREAMS),
        has_budget: workload.has_budget,
    };
    let start = match contestant.kind {
        Kind::SansmuxYamux => start::<SansmuxYamux>,
        Kind::SansmuxHttp2 => start::<SansmuxHttp2>,
        Kind::RawTcp => start::<RawTcp>,
        Kind::Yamux => start::<Yamux>,
        Kind::TokioYamux => start::<TokioYamux>,
        Kind::H2 => start::<H2>,
        Kind::Nghttpd => bail!("nghttpd only serves h2load"),
    };
    // The patterns' table is made on first use, which must be neither timed nor counted.
    Pattern::of_stream(0);
    start(workload, setup)?.measure(workload.load)
}

fn start<L: Library>(workload: &Workload, setup: Setup) -> Result<Meter> {
    let (client, server) = match workload.load.link() {
        Some(shape) => link::pair(shape)?,
        None => socket::pair()?,
    };
    let (stage, reports) = Stage::new(workload.load.needs_tally());
    let (tasks, inbox) = unbounded_channel();
    // Leaked, since they are needed until the process exits, and tasks then borrow them for free.
    let stage = &*Box::leak(Box::new(stage));
    let shelf = &*Box::leak(Box::new(Shelf::new(workload.load.idle_streams())));
    let ends = || Ends::<L> {
        setup,
        stage,
        shelf,
    };
    let (working, serving) = (ends().work(client, inbox), ends().serve(server));
    spawn_end("client", setup.executor, stage, Box::pin(working))?;
    spawn_end("server", setup.executor, stage, Box::pin(serving))?;

    let director = Director {
        stage,
        tasks,
        reports,
    };
    director.wait_until_ready(2)?;
    let heap_at_start = heap::held();
    stage.cue(2);
    // The ends must have taken their cues before any task waits for one.
    director.wait_until_ready(2)?;
    Ok(Meter {
        director,
        duration: workload.duration,
        multiplexes: L::MULTIPLEXES,
        heap_at_start,
    })
}

fn spawn_end(
    name: &'static str,
    executor: Executor,
    stage: &'static Stage,
    end: BoxFuture<'static, Result<()>>,
) -> Result<()> {
    let task = async move {
        let outcome = async {
            stage.wait_for_cue().await?;
            stage.report(Report::Ready);
            end.await
        };
        outcome
            .await
            .unwrap_or_else(|error| stage.fail(name, error));
    };
    thread::Builder::new().name(name.into()).spawn(move || {
        let outcome = executor.run_forever(Box::pin(task));
        outcome.unwrap_or_else(|error| stage.fail(name, error.into()));
    })?;
    Ok(())
}

struct Ends<L: Library> {
    setup: Setup,
    stage: &'static Stage,
    shelf: &'static Shelf<L::Stream>,
}

impl<L: Library> Ends<L> {
    async fn work(self, socket: TcpStream, mut tasks: UnboundedReceiver<Task>) -> Result<()> {
        let Self {
            setup,
            stage,
            shelf,
        } = self;
        let connection = L::connect(socket, setup).await?;
        while let Some(task) = tasks.recv().await {
            let connection = connection.clone();
            setup.executor.spawn(async move {
                match task.run(connection, stage, shelf).await {
                    Ok(report) => stage.report(report),
                    Err(error) => stage.fail("a client's task", error),
                }
            });
        }
        std::future::pending().await
    }

    async fn serve(self, socket: TcpStream) -> Result<()> {
        let Self {
            setup,
            stage,
            shelf,
        } = self;
        let accepted = |mut stream| {
            setup.executor.spawn(async move {
                match server::serve::<L>(&mut stream, stage).await {
                    Ok(true) => shelf.hold(stream),
                    Ok(false) => {}
                    // The cause is reported before the drop makes the client fail too.
                    Err(error) => stage.fail("a served stream", error),
                }
            });
        };
        // Boxed here, so that a connection that lives inside this future counts as heap.
        Box::pin(L::serve(socket, setup, accepted)).await?;
        bail!("the connection closed")
    }
}

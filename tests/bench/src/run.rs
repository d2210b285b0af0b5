//! One run of one load with one contestant, in this process.

use std::thread;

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
    executor::{BoxedTask, Executor},
    heap, link,
    loads::{Load, Meter},
    pattern::{MAX_BLOCK, Pattern},
    requests, server,
    socket::{self, End},
    stage::{Report, Shelf, Stage},
    tls,
    workloads::{Medium, Workload},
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
    let (kind, duration) = (contestant.kind, workload.duration);
    match workload.load {
        Load::Server(shape, app) => {
            return Ok(vec![requests::measure_server(kind, shape, app, duration)?]);
        }
        Load::Client { is_pooled } => {
            return Ok(vec![requests::measure_client(kind, is_pooled, duration)?]);
        }
        Load::Blocking => return blocking::measure(kind, duration),
        _ => {}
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
        _ => bail!("{} has no streams", contestant.name),
    };
    // The patterns' table is made on first use, which must be neither timed nor counted.
    Pattern::of_stream(0);
    start(workload, setup)?.measure(workload.load)
}

fn start<L: Library>(workload: &Workload, setup: Setup) -> Result<Meter> {
    let (client, server) = connect(workload)?;
    let (stage, reports) = Stage::new(workload.load.needs_tally(), workload.load.message_len());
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
    let client = end_task("client", stage, Box::pin(working));
    let server = end_task("server", stage, Box::pin(serving));
    if workload.shares_runtime {
        let both = async move {
            setup.executor.spawn(client);
            server.await;
        };
        start_thread("both", setup.executor, stage, Box::pin(both))?;
    } else {
        start_thread("client", setup.executor, stage, client)?;
        start_thread("server", setup.executor, stage, server)?;
    }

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

/// The client's end and the server's.
fn connect(workload: &Workload) -> Result<(End, End)> {
    if workload.medium == Medium::Memory {
        let (client, server) = tokio::io::duplex(MAX_BLOCK);
        return Ok((End::Memory(client), End::Memory(server)));
    }
    let (client, server) = workload.load.link().map_or_else(socket::pair, link::pair)?;
    if workload.medium == Medium::Tls {
        let roles = tls::roles()?;
        return Ok((End::Tls(client, roles.0), End::Tls(server, roles.1)));
    }
    Ok((End::Tcp(client), End::Tcp(server)))
}

fn end_task(
    name: &'static str,
    stage: &'static Stage,
    end: BoxFuture<'static, Result<()>>,
) -> BoxedTask {
    Box::pin(async move {
        let outcome = async {
            stage.wait_for_cue().await?;
            stage.report(Report::Ready);
            end.await
        };
        outcome
            .await
            .unwrap_or_else(|error| stage.fail(name, error));
    })
}

fn start_thread(
    name: &'static str,
    executor: Executor,
    stage: &'static Stage,
    task: BoxedTask,
) -> Result<()> {
    thread::Builder::new().name(name.into()).spawn(move || {
        let outcome = executor.run_forever(task);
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
    async fn work(self, socket: End, mut tasks: UnboundedReceiver<Task>) -> Result<()> {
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

    async fn serve(self, socket: End) -> Result<()> {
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

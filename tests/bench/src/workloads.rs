//! Every workload: what runs, for how long, and the figures that it yields.

use std::time::Duration;

use crate::{
    contestants::{self, Contestant, Kind},
    executor::Executor,
    loads::Load,
    requests::{App, Shape},
};

pub struct Workload {
    pub name: String,
    pub about: String,
    pub load: Load,
    pub executor: Executor,
    pub medium: Medium,
    /// Whether both ends run on one runtime.
    pub shares_runtime: bool,
    /// Whether sansmux runs with the preset for untrusted peers.
    pub has_budget: bool,
    pub figures: Vec<Figure>,
    /// How many rounds it takes for the ratios to be steady.
    pub rounds: usize,
    pub duration: Duration,
    /// Whether the chart of a whole run shows it.
    pub is_headline: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Medium {
    Tcp,
    Tls,
    Memory,
}

#[derive(Clone, Copy)]
pub struct Figure {
    /// Empty for a workload's only figure.
    pub label: &'static str,
    pub unit: &'static str,
    pub more_is_better: bool,
}

const THOUSANDS: Figure = Figure::rate("k/s");
const PER_CPU: Figure = Figure::rate("k/CPU-s");
const MEGABYTES: Figure = Figure::rate("MB/s");
const MEGABITS: Figure = Figure::rate("Mbit/s");
const KIBIBYTES: Figure = Figure::cost("KiB");

pub fn all() -> Vec<Workload> {
    let mut all: Vec<_> = requests().chain(speeds()).chain(costs()).collect();
    all.iter_mut()
        .for_each(|it| it.is_headline = !it.load.has_requests() || it.name.starts_with("browser"));
    all.extend(variations());
    let heaps = [KIBIBYTES.of("fresh"), KIBIBYTES.of("after a burst")];
    all.extend([
        Workload::new("idle-connection", Load::IdleConnection, &heaps)
            .about("heap per end; the burst is followed by a rest")
            .rounds(1)
            .millis(1000),
        Workload::new(
            "blocking",
            Load::Blocking,
            &[MEGABYTES.of("copied"), MEGABYTES.of("as Bytes")],
        )
        .about("`bulk1` on blocking sockets, through Read and Write and as Bytes")
        .rounds(7),
    ]);
    all.extend(slow_links());
    all.extend(beside_idle("small", Load::SmallBeside));
    all.extend(beside_idle("churn", Load::ChurnBeside));
    all.extend([1, 64].map(copied_bulk));
    all.extend([small(), bulk64()].map(Workload::with_budget));
    for (name, executor) in [
        ("smol", Executor::Smol),
        ("async-std", Executor::AsyncStd),
        ("tokio2", Executor::TwoWorkerTokio),
    ] {
        all.push(small().on(name, executor).rounds(3));
        all.push(bulk64().on(name, executor).rounds(3));
    }
    all
}

fn requests() -> impl Iterator<Item = Workload> {
    let shapes = [
        ("hello", Shape::Hello, "12 B, h2load -c 4 -m 100"),
        ("browser", Shape::Browser, "12 B, with a browser's fields"),
        ("page", Shape::Page, "16 KiB, h2load -c 4 -m 32"),
        ("many", Shape::Many, "12 B, h2load -c 500 -m 1"),
    ];
    let apps = [("axum", App::Axum), ("plain", App::Plain)];
    let servers = apps.into_iter().flat_map(move |(suffix, app)| {
        shapes.map(|(name, shape, about)| {
            Workload::new(
                &format!("{name}-{suffix}"),
                Load::Server(shape, app),
                &[PER_CPU],
            )
            .about(about)
        })
    });
    let clients = [("client", false), ("client-pool", true)].map(|(name, is_pooled)| {
        Workload::new(name, Load::Client { is_pooled }, &[PER_CPU])
            .about("100 GETs in flight, to h2o")
    });
    servers.chain(clients).map(|it| it.rounds(7))
}

fn variations() -> [Workload; 6] {
    let messages = |name, streams, len| {
        Workload::new(name, Load::Messages { streams, len }, &[THOUSANDS])
            .about(&format!("{streams} streams, {len} B round trips"))
    };
    let shared = |workload| Workload {
        shares_runtime: true,
        ..workload
    };
    let over = |medium, workload| Workload { medium, ..workload };
    [
        messages("small-8", 8, 64),
        messages("messages-1k", 100, 1024),
        messages("messages-16k", 32, 16 * 1024),
        shared(small().on("shared", Executor::TwoWorkerTokio))
            .about("`small` with both ends on one tokio runtime of two workers")
            .rounds(5),
        shared(over(
            Medium::Memory,
            Workload::new(
                "ping-memory",
                Load::Messages {
                    streams: 1,
                    len: 64,
                },
                &[THOUSANDS],
            ),
        ))
        .about("1 stream, 64 B round trips; both ends on one thread, with no socket")
        .millis(100)
        .rounds(9),
        over(
            Medium::Tls,
            Workload::new("bulk1-tls", Load::Bulk(1), &[MEGABYTES]),
        )
        .about("`bulk1` over rustls"),
    ]
}

fn speeds() -> [Workload; 7] {
    let loaded = [Figure::cost("ms").of("ping"), MEGABYTES.of("bulk")];
    [
        small(),
        Workload::new("churn", Load::Churn, &[THOUSANDS])
            .about("open, 64 B each way, close; 100 in flight")
            .rounds(7),
        Workload::new("bulk1", Load::Bulk(1), &[MEGABYTES])
            .about("1 stream, 64 KiB blocks one way")
            .rounds(7),
        bulk64(),
        Workload::new("ping", Load::Ping, &[Figure::cost("µs")])
            .about("1 stream, median 64 B round trip")
            .rounds(21)
            .millis(100),
        Workload::new("long", Load::Long, &[MEGABYTES])
            .about("1 stream on a 50 ms, 1 Gbit/s link; the last 60% of the run")
            .rounds(1)
            .millis(2500),
        Workload::new("loaded", Load::Loaded, &loaded)
            .about("`ping` beside 8 bulk streams")
            .millis(800),
    ]
}

fn costs() -> [Workload; 2] {
    [
        Workload::new("idle", Load::IdleStreams(10_000), &[Figure::cost("B")])
            .about("heap per stream and end, at 10,000")
            .rounds(1)
            .millis(1000),
        Workload::new("allocs", Load::Allocations, &[Figure::cost("allocations")])
            .about("both ends together, per round trip of `small`")
            .rounds(1),
    ]
}

fn slow_links() -> [Workload; 3] {
    let home = [MEGABITS.of("down"), MEGABITS.of("up")];
    let narrow = [Figure::cost("ms").of("ping"), MEGABITS.of("bulk")];
    [
        Workload::new("home", Load::Home, &home)
            .about("1 stream each way; 100 Mbit/s down, 10 up, 20 ms; the last half")
            .millis(6000),
        Workload::new("rerouted", Load::Rerouted, &[MEGABITS])
            .about("1 stream; 50 Mbit/s, 10 ms and from second 1 on 300; the last half")
            .millis(10_000),
        Workload::new("narrow", Load::Narrow, &narrow)
            .about("`ping` beside 2 bulk streams; 1 Mbit/s, 20 ms; the last half")
            .millis(8000),
    ]
    .map(|workload| workload.rounds(1))
}

fn small() -> Workload {
    Workload::new("small", Load::SMALL, &[THOUSANDS])
        .about("100 streams, 64 B round trips")
        .rounds(7)
}

fn bulk64() -> Workload {
    Workload::new("bulk64", Load::Bulk(64), &[MEGABYTES])
        .about("64 streams, 64 KiB blocks one way")
        .rounds(7)
}

fn beside_idle(name: &str, load: fn(u32) -> Load) -> [Workload; 2] {
    let figures = [THOUSANDS.of("beside idle"), THOUSANDS.of("alone")];
    [10, 100].map(|thousands| {
        let load = load(thousands * 1000);
        Workload::new(&format!("{name}-{thousands}k"), load, &figures)
            .about(&format!("`{name}` beside {thousands},000 idle streams"))
            .rounds(3)
    })
}

fn copied_bulk(streams: u8) -> Workload {
    let name = format!("bulk{streams}");
    let figures = [MEGABYTES.of("copied"), MEGABYTES.of("as Bytes")];
    Workload::new(&format!("{name}-io"), Load::CopiedBulk(streams), &figures)
        .about(&format!("`{name}` through AsyncRead and AsyncWrite"))
        .rounds(7)
}

impl Workload {
    fn new(name: &str, load: Load, figures: &[Figure]) -> Self {
        Self {
            name: name.into(),
            about: String::new(),
            load,
            executor: Executor::Tokio,
            medium: Medium::Tcp,
            shares_runtime: false,
            has_budget: false,
            figures: figures.into(),
            rounds: 5,
            duration: Duration::from_millis(300),
            is_headline: false,
        }
    }

    fn about(self, about: &str) -> Self {
        let about = about.into();
        Self { about, ..self }
    }

    fn rounds(self, rounds: usize) -> Self {
        Self { rounds, ..self }
    }

    fn millis(self, millis: u64) -> Self {
        let duration = Duration::from_millis(millis);
        Self { duration, ..self }
    }

    fn on(self, suffix: &str, executor: Executor) -> Self {
        let runtime = match executor {
            Executor::TwoWorkerTokio => "tokio with two workers for each end",
            _ => suffix,
        };
        Self {
            name: format!("{}-{suffix}", self.name),
            about: format!("`{}` on {runtime}", self.name),
            executor,
            ..self
        }
    }

    fn with_budget(self) -> Self {
        Self {
            name: format!("{}-budget", self.name),
            about: format!("`{}` with sansmux on a budget of 1 GiB", self.name),
            has_budget: true,
            rounds: 5,
            ..self
        }
    }

    pub fn contestants(&self) -> Vec<Contestant> {
        let fits = |it: &Contestant| match (self.load, it.kind) {
            (Load::Server(_, app), Kind::H2o | Kind::Nghttpd) => app == App::Plain,
            (Load::Server(..), Kind::SansmuxInline) => true,
            (load, Kind::Hyper) => load.has_requests(),
            (_, Kind::SansmuxInline | Kind::H2o | Kind::Nghttpd) => false,
            (load, kind) if load.has_requests() => kind == Kind::SansmuxHttp2,
            (Load::Blocking, _) => !it.is_peer(),
            (load, Kind::RawTcp) => load.fits_one_stream(),
            // Idle streams change the stream limits, and nothing else.
            (load, _) => !it.tuned || load.idle_streams() == 0,
        };
        contestants::ALL.iter().copied().filter(fits).collect()
    }
}

impl Figure {
    const fn rate(unit: &'static str) -> Self {
        Self {
            label: "",
            unit,
            more_is_better: true,
        }
    }

    const fn cost(unit: &'static str) -> Self {
        Self {
            label: "",
            unit,
            more_is_better: false,
        }
    }

    const fn of(self, label: &'static str) -> Self {
        Self { label, ..self }
    }

    pub fn title(&self) -> String {
        match self.label {
            "" => self.unit.into(),
            label => format!("{label}, {}", self.unit),
        }
    }
}

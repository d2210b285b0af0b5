//! Every workload: what runs, for how long, and the figures that it yields.

use std::time::Duration;

use crate::{
    contestants::{Contestant, IN_PROCESS, Kind},
    executor::Executor,
    loads::Load,
};

pub struct Workload {
    pub name: String,
    pub about: String,
    pub load: Load,
    pub executor: Executor,
    pub figures: Vec<Figure>,
    /// How many rounds it takes for the ratios to be steady.
    pub rounds: usize,
    pub duration: Duration,
}

#[derive(Clone, Copy)]
pub struct Figure {
    /// Empty for a workload's only figure.
    pub label: &'static str,
    pub unit: &'static str,
    pub more_is_better: bool,
}

const THOUSANDS: Figure = Figure::rate("k/s");
const MEGABYTES: Figure = Figure::rate("MB/s");

pub fn all() -> Vec<Workload> {
    let mut all = vec![
        small(),
        Workload::new(
            "churn",
            "open, 64 B each way, close; 100 in flight",
            Load::Churn,
            &[THOUSANDS],
        ),
        Workload::new(
            "bulk1",
            "1 stream, 64 KiB blocks one way",
            Load::Bulk(1),
            &[MEGABYTES],
        )
        .rounds(15),
        bulk64(),
        Workload::new(
            "ping",
            "1 stream, median 64 B round trip",
            Load::Ping,
            &[Figure::cost("µs")],
        ),
        Workload::new(
            "loaded",
            "that ping beside 8 bulk streams",
            Load::Loaded,
            &[Figure::cost("ms").of("ping"), MEGABYTES.of("bulk")],
        )
        .millis(800),
        Workload::new(
            "long",
            "1 stream on a 50 ms, 1 Gbit/s link, after it has run for two fifths of the time",
            Load::Long,
            &[MEGABYTES],
        )
        .rounds(1)
        .millis(2500),
        Workload::new(
            "idle",
            "heap per stream and end, at 10,000",
            Load::IdleStreams(10_000),
            &[Figure::cost("B")],
        )
        .rounds(1)
        .millis(50),
        Workload::new(
            "allocs",
            "allocations per `small` round trip",
            Load::Allocations,
            &[Figure::cost("allocs")],
        )
        .rounds(1),
        Workload::new(
            "idle-connection",
            "heap per end, after resting for the length of a run",
            Load::IdleConnection,
            &[
                Figure::cost("KiB").of("fresh"),
                Figure::cost("KiB").of("after a burst"),
            ],
        )
        .rounds(1)
        .millis(1200),
    ];
    all.extend(beside_idle("small", Load::SmallBeside));
    all.extend(beside_idle("churn", Load::ChurnBeside));
    all.extend([1, 64].map(copied_bulk));
    for (name, executor) in [
        ("smol", Executor::Smol),
        ("async-std", Executor::AsyncStd),
        ("tokio2", Executor::TwoWorkerTokio),
    ] {
        all.push(small().on(name, executor).rounds(3));
        all.push(bulk64().on(name, executor).rounds(5));
    }
    all
}

fn small() -> Workload {
    Workload::new(
        "small",
        "100 streams, 64 B round trips",
        Load::Small,
        &[THOUSANDS],
    )
}

fn bulk64() -> Workload {
    Workload::new(
        "bulk64",
        "64 streams, 64 KiB blocks one way",
        Load::Bulk(64),
        &[MEGABYTES],
    )
    .rounds(15)
}

fn beside_idle(name: &str, load: fn(u32) -> Load) -> [Workload; 2] {
    [10, 100].map(|thousands| {
        Workload::new(
            &format!("{name}-{thousands}k"),
            &format!("`{name}` beside {thousands},000 idle streams"),
            load(thousands * 1000),
            &[THOUSANDS.of("beside them"), THOUSANDS.of("alone")],
        )
        .rounds(3)
    })
}

fn copied_bulk(streams: u8) -> Workload {
    Workload::new(
        &format!("bulk{streams}-io"),
        &format!("`bulk{streams}` through AsyncRead and AsyncWrite"),
        Load::CopiedBulk(streams),
        &[MEGABYTES.of("copied"), MEGABYTES.of("as Bytes")],
    )
}

impl Workload {
    fn new(name: &str, about: &str, load: Load, figures: &[Figure]) -> Self {
        Self {
            name: name.into(),
            about: about.into(),
            load,
            executor: Executor::Tokio,
            figures: figures.into(),
            rounds: 5,
            duration: Duration::from_millis(300),
        }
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

    pub fn contestants(&self) -> Vec<Contestant> {
        let fits = |it: &Contestant| it.kind != Kind::RawTcp || self.load.fits_one_stream();
        IN_PROCESS.iter().copied().filter(fits).collect()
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

//! Whole HTTP/2 servers and clients, by the requests that they handle in a second of their own CPU time.

mod clients;
mod h2load;
mod programs;
mod servers;

use std::{fs, process, time::Duration};

use anyhow::{Context, Result};
use bytes::Bytes;

use self::programs::Program;
pub use self::programs::missing_tool;
use crate::{contestants::Kind, pattern::Pattern};

/// What a browser sends for a page, but for its cookie.
const BROWSER_FIELDS: [(&str, &str); 10] = [
    (
        "user-agent",
        "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/131.0.0.0 Safari/537.36",
    ),
    (
        "accept",
        "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
    ),
    ("accept-encoding", "gzip, deflate, br, zstd"),
    ("accept-language", "en-US,en;q=0.9"),
    ("referer", "https://www.example.com/products/index.html"),
    ("sec-ch-ua", r#""Chromium";v="131", "Not_A Brand";v="24""#),
    ("sec-ch-ua-platform", r#""Linux""#),
    ("sec-fetch-dest", "document"),
    ("sec-fetch-mode", "navigate"),
    ("sec-fetch-site", "same-origin"),
];
const COOKIE_LEN: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    Hello,
    Browser,
    Page,
    Many,
}

/// What answers within sansmux and hyper.
#[derive(Clone, Copy, PartialEq)]
pub enum App {
    Axum,
    Plain,
}

impl Shape {
    fn path(self) -> &'static str {
        if self == Self::Page {
            "/page"
        } else {
            "/hello"
        }
    }

    fn body(self) -> Bytes {
        match self {
            Self::Page => Bytes::from_static(Pattern::of_stream(0).next_slice(16 * 1024)),
            _ => Bytes::from_static(b"hello, world"),
        }
    }

    /// How many connections there are, and how many requests on each.
    fn concurrency(self) -> (usize, usize) {
        match self {
            Self::Hello | Self::Browser => (4, 100),
            Self::Page => (4, 32),
            Self::Many => (500, 1),
        }
    }

    /// Turns a run's length into a number of requests, so that every answer is awaited and counted.
    fn count(self, duration: Duration) -> usize {
        let nominal_rate = match self {
            Self::Page => 50_000.0,
            _ => 150_000.0,
        };
        let (connections, each) = self.concurrency();
        ((duration.as_secs_f64() * nominal_rate) as usize).max(connections * each)
    }

    fn fields(self) -> Vec<(&'static str, String)> {
        let cookie = ("cookie", format!("session={}", "x".repeat(COOKIE_LEN - 8)));
        let fields = BROWSER_FIELDS.map(|(name, value)| (name, value.to_string()));
        let all = fields.into_iter().chain([cookie]);
        all.filter(|_| self == Self::Browser).collect()
    }
}

/// Thousands of requests for each second of the server's CPU.
pub fn measure_server(kind: Kind, shape: Shape, app: App, duration: Duration) -> Result<f64> {
    let program = Program::start(kind)?;
    let (address, id) = match &program {
        Some(program) => (program.address, program.id()),
        None => (servers::start(kind, app)?, process::id()),
    };
    // `h2load` counts the bytes of answers, but does not look at them.
    clients::run(Kind::Hyper, false, address, shape, 1)?;
    let count = shape.count(duration);
    per_cpu_second(id, count, || h2load::run(address, shape, count))
}

/// Thousands of requests for each second of the client's CPU, against h2o.
pub fn measure_client(kind: Kind, is_pooled: bool, duration: Duration) -> Result<f64> {
    let server = Program::start(Kind::H2o)?.context("h2o is a program")?;
    let count = Shape::Hello.count(duration);
    per_cpu_second(process::id(), count, || {
        clients::run(kind, is_pooled, server.address, Shape::Hello, count)
    })
}

fn per_cpu_second(process: u32, count: usize, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let before = cpu_time(process)?;
    work()?;
    Ok(count as f64 / (cpu_time(process)? - before).as_secs_f64() / 1e3)
}

/// The time that Linux has run the threads of a process, in the kernel too.
fn cpu_time(process: u32) -> Result<Duration> {
    // A thread's count is brought up to date when it stops running.
    std::thread::sleep(Duration::from_millis(2));
    let mut nanos = 0;
    for thread in fs::read_dir(format!("/proc/{process}/task"))? {
        let counts = fs::read_to_string(thread?.path().join("schedstat"))?;
        nanos += counts
            .split(' ')
            .next()
            .unwrap_or_default()
            .parse::<u64>()?;
    }
    Ok(Duration::from_nanos(nanos))
}

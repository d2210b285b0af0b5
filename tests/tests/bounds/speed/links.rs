//! Windows grow to fill a long link, and stay as they are on a short one, where a larger window
//! would only queue bulk data ahead of other streams.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use sansmux::Stream;
use sansmux::testing::{Faults, Sim};
use sansmux_tests::handle_wire::{HandleWire, Http, Role};

use super::refills::send_for_ever;
use super::rig::accept;
use crate::formula::{MIB, WINDOW};

/// In bytes a second.
const GIGABIT: u32 = 125_000_000;

sansmux_tests::on_every_handle!(
    one_stream_fills_a_long_link_within_a_second,
    windows_stay_small_when_the_reader_is_the_limit,
    a_peer_that_starts_late_is_not_taken_for_a_long_link,
);

fn one_stream_fills_a_long_link_within_a_second<W: HandleWire>() {
    let upload = Upload {
        link: link(Duration::from_millis(50)).bandwidth(GIGABIT),
        streams: 1,
        reader_rate: None,
        client_start: Duration::ZERO,
        warm_up: Duration::from_secs(1),
        measured: Duration::from_millis(1500),
    };
    upload.run::<W>().assert_reaches(GIGABIT);
}

#[test]
fn http2_windows_stay_small_when_a_short_link_is_the_limit() {
    for streams in [1, 8] {
        let mut upload = Upload::over_a_short_link(streams);
        upload.link = upload.link.bandwidth(GIGABIT);
        upload.run::<Http>().assert_reaches_without_growth(GIGABIT);
    }
}

fn windows_stay_small_when_the_reader_is_the_limit<W: HandleWire>() {
    for streams in [1, 8] {
        let mut upload = Upload::over_a_short_link(streams);
        upload.reader_rate = Some(4 * GIGABIT / streams);
        upload.run::<W>().assert_reaches_without_growth(4 * GIGABIT);
    }
}

fn a_peer_that_starts_late_is_not_taken_for_a_long_link<W: HandleWire>() {
    let mut upload = Upload::over_a_short_link(1);
    (upload.reader_rate, upload.client_start) = (Some(4 * GIGABIT), Duration::from_millis(3));
    upload.run::<W>().assert_reaches_without_growth(4 * GIGABIT);
}

/// It has room for more than any window, so nothing but credit holds a sender back.
fn link(round_trip: Duration) -> Faults {
    Faults::default().delay(round_trip / 2).capacity(256 * MIB)
}

#[derive(Clone, Copy)]
struct Upload {
    link: Faults,
    streams: u32,
    /// The bytes a second that each reader can digest.
    reader_rate: Option<u32>,
    client_start: Duration,
    warm_up: Duration,
    measured: Duration,
}

#[derive(Default)]
struct Progress {
    bytes: Cell<usize>,
    largest_window: Cell<u64>,
}

#[derive(Debug)]
struct Outcome {
    streams: u32,
    bytes_per_second: f64,
    largest_window: u64,
}

impl Upload {
    fn over_a_short_link(streams: u32) -> Self {
        Self {
            link: link(Duration::from_micros(100)),
            streams,
            reader_rate: None,
            client_start: Duration::ZERO,
            warm_up: Duration::from_millis(20),
            measured: Duration::from_millis(200),
        }
    }

    fn run<W: HandleWire>(self) -> Outcome {
        let sim = Sim::new(0);
        sim.run(self.measure::<W>(sim.clone())).unwrap()
    }

    async fn measure<W: HandleWire>(self, sim: Sim) -> Outcome {
        let (near, far) = sim.link(self.link);
        let start = |role, end| {
            let (handle, driver) = W::start(role, end, sim.clock());
            sim.spawn(driver);
            handle
        };
        let server = start(Role::Server, far);
        sim.sleep(self.client_start).await;
        let client = start(Role::Client, near);
        let progress = Rc::new(Progress::default());
        for _ in 0..self.streams {
            sim.spawn(upload(client.clone()));
            let (server, reader, progress) = (server.clone(), sim.clone(), Rc::clone(&progress));
            sim.spawn(async move { self.read(&reader, accept(&server).await, &progress).await });
        }
        sim.sleep(self.warm_up).await;
        progress.bytes.set(0);
        sim.sleep(self.measured).await;
        Outcome {
            streams: self.streams,
            bytes_per_second: progress.bytes.get() as f64 / self.measured.as_secs_f64(),
            largest_window: progress.largest_window.get(),
        }
    }

    async fn read(self, sim: &Sim, mut stream: Stream, progress: &Progress) {
        loop {
            let len = stream.recv().await.unwrap().unwrap().len();
            let window = stream.stats().receive_window;
            progress.bytes.set(progress.bytes.get() + len);
            (progress.largest_window).set(progress.largest_window.get().max(window));
            if let Some(rate) = self.reader_rate {
                sim.sleep(Duration::from_secs(len as u64) / rate).await;
            }
        }
    }
}

async fn upload(client: impl HandleWire) {
    let halves = client.open().await.unwrap();
    send_for_ever(halves.tx).await;
}

impl Outcome {
    fn assert_reaches(&self, limit: u32) {
        let share = self.bytes_per_second / f64::from(limit);
        assert!(share >= 0.95, "{share} of the limit: {self:?}");
    }

    fn assert_reaches_without_growth(&self, limit: u32) {
        self.assert_reaches(limit);
        let (streams, window) = (self.streams, self.largest_window);
        assert!(
            window <= WINDOW as u64,
            "a window of {window} among {streams} streams"
        );
    }
}

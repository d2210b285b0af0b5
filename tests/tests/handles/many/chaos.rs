//! A pool against servers that restart, on links that are cut at random.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use futures::future::join_all;
use http::{Request, Response};
use http_body_util::BodyExt;
use sansmux::http::Pool;
use sansmux::http2::{Config, code};
use sansmux::testing::{Sim, explore};
use sansmux::{Error, PoolConfig, RecvHalf};

use super::net::*;

const REQUESTS: u64 = 40;
const SPAN: usize = 3000;

/// How often the service has acted on each request.
type Served = Arc<Mutex<BTreeMap<u64, u32>>>;

#[derive(Clone, Copy, PartialEq)]
enum Weather {
    /// Only what must cost no request.
    Graceful,
    Rough,
}

#[test]
fn graceful_restarts_cost_no_request() {
    explore(seeds(), |sim| run(sim, Weather::Graceful));
}

#[test]
fn cuts_cause_no_hang_no_duplicate_and_no_leak() {
    explore(seeds(), |sim| run(sim, Weather::Rough));
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("POOL_SEEDS").map_or(100, |count| count.parse().expect("POOL_SEEDS"))
}

async fn run(sim: Sim, weather: Weather) {
    let net = Net::over(&sim, faults(&sim).delay(MILLI * sim.random(20) as u32));
    let most = 1 + sim.random(4);
    let pool = net.pool(
        PoolConfig::default()
            .connections(sim.random(2), most)
            .unwrap(),
    );
    let served = Served::default();
    let calls: Vec<_> = (0..REQUESTS)
        .map(|number| sim.spawn(call(sim.clone(), pool.clone(), number, weather)))
        .collect();
    if weather == Weather::Rough {
        sim.spawn(cut_links(net.clone()));
    }
    let mut stopped = Vec::new();
    let mut server = start_server(&net, &served);
    for _ in 0..sim.random(5) {
        pause(&sim, SPAN / 2).await;
        let timeout = match weather {
            Weather::Graceful => HOUR,
            Weather::Rough => MILLI * sim.random(100) as u32,
        };
        stopped.push(server.stop(timeout));
        pause(&sim, 500).await;
        server = start_server(&net, &served);
    }
    let outcomes = join_all(calls).await;
    if sim.random(2) == 0 {
        let closed = pool.close(60 * SECOND).await;
        assert!(weather == Weather::Rough || closed.is_ok(), "{closed:?}");
    }
    drop(pool);
    stopped.push(server.stop(60 * SECOND));
    let cut_off = join_all(stopped).await.concat();
    assert!(
        weather == Weather::Rough || cut_off.is_empty(),
        "{cut_off:?}"
    );
    sim.sleep(120 * SECOND).await;
    net.assert_nothing_is_left();
    assert_eq!(
        Arc::strong_count(&served),
        1,
        "a service or a handler is left"
    );
    for (outcome, number) in outcomes.iter().zip(0..) {
        let times = served.lock().unwrap().get(&number).copied().unwrap_or(0);
        let allowed = match outcome {
            Some(Ok(())) => 1..=1,
            _ if weather == Weather::Graceful => panic!("request {number}: {outcome:?}"),
            Some(Err(error)) if error.is_retry_safe() => 0..=0,
            _ => 0..=1,
        };
        assert!(
            allowed.contains(&times),
            "request {number} ran {times} times: {outcome:?}"
        );
    }
}

async fn pause(sim: &Sim, most_millis: usize) {
    sim.sleep(MILLI * sim.random(most_millis) as u32).await;
}

/// `None` if the call was cancelled.
async fn call(sim: Sim, pool: Pool, number: u64, weather: Weather) -> Option<Result<(), Error>> {
    pause(&sim, SPAN).await;
    let is_rough = weather == Weather::Rough;
    let lengths = [0, 1, 1000, 1000, 70 * KIB, 300 * KIB];
    let len = lengths[sim.random(lengths.len() - usize::from(!is_rough))];
    let (frames, body) = piped();
    feed(&frames, payload(number, 0, len / 2));
    let feeder = sim.clone();
    sim.spawn(async move {
        pause(&feeder, 50).await;
        let rest = http_body::Frame::data(payload(number, len / 2, len - len / 2));
        let _ = frames.unbounded_send(Ok(rest));
    });
    let request = Request::post(format!("http://example.test/{number}")).body(body);
    let echo = async {
        let echo = pool.request(request.unwrap()).await?.into_body();
        assert!(echo.collect().await?.to_bytes() == payload(number, 0, len));
        Ok(())
    };
    let is_impatient = is_rough && sim.random(8) == 0;
    let patience = if is_impatient {
        MILLI * sim.random(100) as u32
    } else {
        2 * HOUR
    };
    sansmux::timeout(sim.clock(), patience, echo).await.ok()
}

/// An echo that retires its connections early, and sheds some requests on their first try.
fn start_server(net: &Net, served: &Served) -> Running {
    let (sim, served, clock) = (&net.sim, served.clone(), net.sim.clock());
    let config = Config::default().max_peer_streams(2 + sim.random(8) as u32);
    let config = config
        .max_age(MILLI * (200 + sim.random(SPAN) as u32))
        .unwrap();
    let shed = Arc::new(Mutex::new(sim.random(3)));
    let service = tower::service_fn(move |request: Request<RecvHalf>| {
        let number: u64 = request.uri().path()[1..].parse().unwrap();
        let mut shed = shed.lock().unwrap();
        let is_shed = number.is_multiple_of(5)
            && *shed > 0
            && !served.lock().unwrap().contains_key(&(1000 + number));
        *shed -= usize::from(is_shed);
        *served
            .lock()
            .unwrap()
            .entry(if is_shed { 1000 + number } else { number })
            .or_default() += 1;
        let (slept, served) = (
            sansmux::sleep(clock.clone(), MILLI * number as u32),
            served.clone(),
        );
        async move {
            let _counts_as_a_handler = served;
            slept.await;
            (!is_shed)
                .then(|| Response::new(request.into_body()))
                .ok_or(code::REFUSED_STREAM)
        }
    });
    net.serve(&net.acceptor(config), service)
}

async fn cut_links(net: Rc<Net>) {
    let sim = &net.sim;
    for _ in 0..sim.random(10) {
        pause(sim, SPAN / 4).await;
        let links = net.links.borrow();
        let Some(link) = links.iter().rev().nth(sim.random(2)) else {
            continue;
        };
        let one_way = &link[sim.random(2)];
        match sim.random(8) {
            0 => one_way.black_hole(),
            1 | 2 => one_way.cut(Ok(())),
            3 => one_way.fail_writes(std::io::ErrorKind::BrokenPipe),
            _ => link
                .iter()
                .for_each(|it| it.cut(Err(std::io::ErrorKind::ConnectionReset))),
        }
    }
}

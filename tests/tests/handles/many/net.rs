//! One address in a simulation, which servers listen on and pools dial.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures::channel::oneshot;
use http::{Request, Response};
use http_body::{Body, Frame};
use http_body_util::{BodyExt, StreamBody};
use sansmux::http::{Acceptor, Client, CutOff, Incoming, Pool, Server};
use sansmux::http2::Config;
use sansmux::testing::{End, Faults, Pipe, Sim, Task};
use sansmux::{Budget, Error, PoolConfig, RecvHalf};
use tower_service::Service;

pub use sansmux_tests::harness::*;

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
pub type Piped = StreamBody<UnboundedReceiver<Result<Frame<Bytes>, BoxError>>>;
pub type Feed = UnboundedSender<Result<Frame<Bytes>, BoxError>>;

pub const MILLI: Duration = Duration::from_millis(1);

/// The number of a link, as the address of its client.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Address(pub usize);

pub struct Net {
    pub sim: Sim,
    pub budget: Budget,
    /// When each attempt to connect was made.
    pub attempts: RefCell<Vec<Duration>>,
    /// For each link, the directions to the server and to the client.
    pub links: RefCell<Vec<[Pipe; 2]>>,
    faults: Faults,
    door: RefCell<Option<UnboundedSender<(End, Address)>>>,
    /// Each spawned task has a clone.
    tasks: Arc<()>,
}

pub struct Running {
    stop: oneshot::Sender<Duration>,
    task: Task<Vec<CutOff<Address>>>,
}

impl Net {
    /// Timers run, for up to an hour.
    pub fn new(sim: &Sim) -> Rc<Self> {
        Self::over(sim, faults(sim))
    }

    pub fn over(sim: &Sim, faults: Faults) -> Rc<Self> {
        sim.set_time_limit(HOUR);
        Rc::new(Self {
            sim: sim.clone(),
            budget: Budget::new(1 << 30),
            attempts: RefCell::default(),
            links: RefCell::default(),
            faults,
            door: RefCell::default(),
            tasks: Arc::default(),
        })
    }

    pub fn dial(&self) -> io::Result<End> {
        self.attempts.borrow_mut().push(self.sim.elapsed());
        let door = self.door.borrow().clone().filter(|it| !it.is_closed());
        let door = door.ok_or(io::ErrorKind::ConnectionRefused)?;
        let (near, far) = self.sim.link(self.faults);
        let mut links = self.links.borrow_mut();
        links.push([near.outgoing(), far.outgoing()]);
        door.unbounded_send((far, Address(links.len()))).unwrap();
        Ok(near)
    }

    pub fn listen(&self) -> UnboundedReceiver<(End, Address)> {
        let (door, arrivals) = unbounded();
        self.door.replace(Some(door));
        arrivals
    }

    pub fn link_count(&self) -> usize {
        self.links.borrow().len()
    }

    pub fn cut(&self, link: usize) {
        for pipe in &self.links.borrow()[link] {
            pipe.cut(Err(io::ErrorKind::ConnectionReset));
        }
    }

    pub fn spawner(&self) -> impl Fn(sansmux::Task) + Send + Sync + use<> {
        let (tasks, (sender, mut receiver)) = (Arc::downgrade(&self.tasks), unbounded());
        let sim = self.sim.clone();
        self.sim.spawn(async move {
            while let Some((task, token)) = receiver.next().await {
                sim.spawn(async move {
                    let _token: Option<Arc<()>> = token;
                    task.await
                });
            }
        });
        move |task| drop(sender.unbounded_send((task, tasks.upgrade())))
    }

    pub fn pool(self: &Rc<Self>, config: PoolConfig) -> Pool {
        let net = self.clone();
        let connect = async move || {
            let config = Config::default().budget(&net.budget)?;
            Ok(Client::new(net.dial()?, net.sim.clock(), config))
        };
        let (pool, keeper) = Pool::new(config, connect, self.sim.clock(), self.spawner());
        self.sim.spawn(keeper);
        pool
    }

    pub fn acceptor(&self, config: Config) -> Acceptor {
        Acceptor::new(config, &self.budget).unwrap()
    }

    pub fn serve<S, B>(&self, acceptor: &Acceptor, service: S) -> Running
    where
        S: Service<Request<RecvHalf>, Response = Response<B>> + Clone + Send + 'static,
        S::Future: Send,
        S::Error: Into<BoxError>,
        B: Body<Error: Into<BoxError>> + Send + 'static,
    {
        let (mut arrivals, (stop, stopped)) = (self.listen(), oneshot::channel());
        let accept = async move || match arrivals.next().await {
            Some((end, address)) => Ok(Incoming::new(end, address)),
            None => std::future::pending().await,
        };
        let shutdown = async { stopped.await.unwrap_or(HOUR) };
        let (acceptor, clock, spawn) = (acceptor.clone(), self.sim.clock(), self.spawner());
        let task = self.sim.spawn(async move {
            acceptor
                .serve(accept, service, clock, spawn, shutdown)
                .await
        });
        Running { stop, task }
    }

    /// Gives the server's end of each connection, for a test that answers by hand.
    pub fn servers(&self, config: Config) -> UnboundedReceiver<Server> {
        let (sim, mut arrivals, (sender, servers)) = (self.sim.clone(), self.listen(), unbounded());
        self.sim.spawn(async move {
            while let Some((end, _)) = arrivals.next().await {
                let (server, driver) = Server::new(end, sim.clock(), config.clone());
                sim.spawn(driver);
                let _ = sender.unbounded_send(server);
            }
        });
        servers
    }

    /// Starts a request in a task, which gives the whole body of its response.
    pub fn fetch<B>(&self, pool: &Pool, request: Request<B>) -> Task<Result<Bytes, Error>>
    where
        B: Body<Error: Into<BoxError>> + Send + 'static,
    {
        let pool = pool.clone();
        self.sim.spawn(async move {
            let body = pool.request(request).await?.into_body();
            Ok(body.collect().await?.to_bytes())
        })
    }

    pub fn assert_nothing_is_left(&self) {
        let stats = self.budget.stats();
        assert_eq!((stats.connections, stats.used), (0, 0), "{stats:?}");
        assert_eq!(Arc::strong_count(&self.tasks), 1, "tasks are left");
    }
}

impl Running {
    pub fn stop(self, timeout: Duration) -> Task<Vec<CutOff<Address>>> {
        self.stop.send(timeout).unwrap();
        self.task
    }
}

pub fn get(path: &str) -> Request<String> {
    let request = Request::get(format!("http://example.test{path}"));
    request.body(String::new()).unwrap()
}

pub fn post<B>(body: B) -> Request<B> {
    Request::post("http://example.test/").body(body).unwrap()
}

pub fn piped() -> (Feed, Piped) {
    let (feed, frames) = unbounded();
    (feed, StreamBody::new(frames))
}

pub fn feed(feed: &Feed, data: impl Into<Bytes>) {
    feed.unbounded_send(Ok(Frame::data(data.into()))).unwrap();
}

/// A service that answers `/N` after N milliseconds, with the address of its client.
pub fn slow_service(
    sim: &Sim,
) -> impl Service<Request<RecvHalf>, Response = Response<String>, Error = Error, Future: Send>
+ Clone
+ Send
+ use<> {
    let clock = sim.clock();
    tower::service_fn(move |request: Request<RecvHalf>| {
        let delay = MILLI * request.uri().path()[1..].parse().unwrap_or(0);
        let slept = sansmux::sleep(clock.clone(), delay);
        async move {
            slept.await;
            let Address(address) = request.extensions().get().unwrap();
            Ok(Response::new(address.to_string()))
        }
    })
}

#[track_caller]
pub fn assert_says(error: &impl ToString, text: &str) {
    let said = error.to_string();
    assert!(said.contains(text), "{said}");
}

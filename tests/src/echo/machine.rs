//! An echo server on a bare machine, for both protocols.

use std::collections::HashMap;
use std::task::{Poll, ready};
use std::time::Duration;

use sansmux::bytes::Bytes;
use sansmux::http2::{Headers, ServerSession};
use sansmux::yamux::Session;
use sansmux::{Error, Event, StreamKey, Streams};

/// How long a server whose streams have all ended waits for the connection to close.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

/// The answer to an HTTP request other than `POST /echo`.
pub const GREETING: &str = "hello, world";

/// What is left to do on a stream.
#[derive(Debug)]
pub enum Job {
    /// Send back what arrives, starting with these bytes.
    Echo(Bytes),
    /// Read the request to its end, and answer with this body, if any.
    Greet(Option<Bytes>),
    /// Send these bytes and finish.
    Finish(Bytes),
}

/// What differs between yamux and HTTP/2.
pub trait Server: Streams + Send + 'static {
    /// Accepts a stream.
    fn next_job(&mut self) -> Poll<Result<Option<(StreamKey, Job)>, Error>>;
    /// Does what has to come before the first write.
    fn begin_answer(&mut self, key: StreamKey) -> Result<(), Error>;
}

impl Server for Session {
    fn next_job(&mut self) -> Poll<Result<Option<(StreamKey, Job)>, Error>> {
        self.accept()
            .map_ok(|key| key.map(|key| (key, Job::Echo(Bytes::new()))))
    }

    fn begin_answer(&mut self, _: StreamKey) -> Result<(), Error> {
        Ok(())
    }
}

impl Server for ServerSession {
    fn next_job(&mut self) -> Poll<Result<Option<(StreamKey, Job)>, Error>> {
        let job = |head: Headers| {
            let mut target = head.get(":path").unwrap_or_default().split(|&b| b == b'?');
            match (head.get(":method"), target.next()) {
                (Some(b"POST"), Some(b"/echo")) => Job::Echo(Bytes::new()),
                (Some(b"HEAD"), _) => Job::Greet(None),
                _ => Job::Greet(Some(GREETING.into())),
            }
        };
        self.accept()
            .map_ok(|request| request.map(|(key, head)| (key, job(head))))
    }

    fn begin_answer(&mut self, key: StreamKey) -> Result<(), Error> {
        self.respond(key, Headers::response(200))
    }
}

/// The streams of one connection.
#[derive(Debug, Default)]
pub struct Echo {
    jobs: HashMap<StreamKey, Job>,
    is_closing: bool,
}

impl Echo {
    /// Does all that can be done now. Ready when the connection has ended.
    pub fn poll(&mut self, server: &mut impl Server) -> Poll<()> {
        let is_accepting = loop {
            while let Some(event) = server.poll_event() {
                if let Event::Readable(key) | Event::Writable(key) | Event::Ended(key) = event {
                    self.resume(server, key);
                }
            }
            match server.next_job() {
                Poll::Ready(Ok(Some((key, job)))) => self.start(server, key, job),
                other => break other.is_pending(),
            }
        };
        // Tests count this map as heap of the connection, and a budget covers it only while there are streams.
        if self.jobs.is_empty() {
            self.jobs.shrink_to_fit();
        }
        if !is_accepting && self.jobs.is_empty() && !self.is_closing {
            self.is_closing = true;
            server.close(CLOSE_TIMEOUT);
        }
        server.outcome().map_or(Poll::Pending, |_| Poll::Ready(()))
    }

    fn start(&mut self, server: &mut impl Server, key: StreamKey, job: Job) {
        if matches!(job, Job::Echo(_)) && server.begin_answer(key).is_err() {
            return release(server, key);
        }
        self.jobs.insert(key, job);
        self.resume(server, key);
    }

    fn resume(&mut self, server: &mut impl Server, key: StreamKey) {
        // The client learns of a failure from the reset.
        if self
            .jobs
            .get_mut(&key)
            .is_some_and(|job| job.poll(server, key).is_ready())
        {
            self.jobs.remove(&key);
            release(server, key);
        }
    }
}

impl Job {
    fn poll(&mut self, server: &mut impl Server, key: StreamKey) -> Poll<Result<(), Error>> {
        loop {
            match self {
                Self::Echo(held) | Self::Finish(held) if !held.is_empty() => {
                    ready!(server.send(key, held))?;
                }
                Self::Echo(held) => match ready!(server.recv(key))? {
                    Some(bytes) => *held = bytes,
                    None => *self = Self::Finish(Bytes::new()),
                },
                Self::Greet(body) => {
                    while ready!(server.recv(key))?.is_some() {}
                    server.begin_answer(key)?;
                    *self = Self::Finish(body.take().unwrap_or_default());
                }
                Self::Finish(_) => return Poll::Ready(server.finish(key)),
            }
        }
    }
}

fn release(server: &mut impl Server, key: StreamKey) {
    server.release_send(key);
    server.release_recv(key);
}

//! What a program can do, whichever the wire and the level.

use std::fmt;
use std::rc::Rc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures::future::LocalBoxFuture;
use sansmux::http2::Setting;
use sansmux::negotiate::{Agreement, Plan};
use sansmux::{ConnectionStats, Error, StreamStats, Urgency};

use crate::reads::Read;

pub type Call<'a, T> = LocalBoxFuture<'a, Result<T, Error>>;
pub type Polled<T> = Poll<Result<T, Error>>;

/// A connection, and the future that runs it to its outcome.
pub type Started = (Rc<dyn Connection>, Call<'static, ()>);

/// The field that varies from head to head, so that compression has state to get wrong.
pub const LABEL: &str = "x-label";

#[derive(Clone, Copy, Debug)]
pub enum Change {
    OwnLimit(u32),
    PeerLimit(u32),
    Setting(Setting),
    Abort,
}

pub trait Connection {
    /// With `at_once`, it fails if the limit has no room.
    fn open(&self, label: usize, at_once: bool) -> Call<'_, Box<dyn Stream>>;
    fn accept(&self) -> Call<'_, Option<Box<dyn Stream>>>;
    fn ping(&self) -> Call<'_, Duration>;
    /// Does nothing where the wire or the role has no such setting.
    fn change(&self, change: Change);
    fn start_close(&self, timeout: Duration);
    fn stats(&self) -> ConnectionStats;
}

/// Dropping it drops the halves that are left.
pub trait Stream {
    /// Comes before any other use of the send half. Only an HTTP/2 server has a head to send.
    fn send_head(&mut self, label: usize) -> Result<(), Error>;
    /// Comes before any other use of the receive half. Only an HTTP/2 client has a head to wait for.
    fn poll_head(&mut self, cx: &mut Context<'_>) -> Polled<()>;
    fn poll_negotiate(&mut self, cx: &mut Context<'_>, plan: &Plan) -> Polled<Agreement>;
    fn poll_write(&mut self, cx: &mut Context<'_>, data: &[u8]) -> Polled<usize>;
    fn poll_send(&mut self, cx: &mut Context<'_>, data: &mut Bytes) -> Polled<()>;
    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Polled<()>;
    fn finish(&mut self, with_trailers: bool) -> Result<(), Error>;
    fn poll_ended(&mut self, cx: &mut Context<'_>) -> Polled<()>;
    /// `None` is the clean end.
    fn poll_read(&mut self, cx: &mut Context<'_>, read: Read) -> Polled<Option<Bytes>>;
    fn reset(&mut self);
    fn set_urgency(&mut self, urgency: Urgency);
    fn drop_send(&mut self);
    fn drop_recv(&mut self);
    /// `None` while there is no half to ask.
    fn stats(&self) -> Option<StreamStats>;
}

impl fmt::Debug for dyn Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stream {:?}", self.stats().and_then(|stats| stats.id))
    }
}

//! A peer that sends whatever frames a test gives it, valid or not, and shows those that it gets.
//!
//! ```
//! use sansmux::testing::script::Peer;
//! use sansmux::testing::script::yamux::{Frame, SYN};
//! use sansmux::testing::{Faults, explore};
//! use sansmux::{Connection, Misbehaviour, yamux::Config};
//!
//! explore(0..5, async |sim| {
//!     let (near, far) = sim.link(Faults::default());
//!     let (server, driver) = Connection::server(near, sim.clock(), Config::default());
//!     sim.spawn(driver);
//!     let mut client = Peer::yamux(&sim, far);
//!     client.send([Frame::signal(2, SYN)]).await.unwrap(); // even ids are the server's
//!     let error = server.accept().await.unwrap_err();
//!     assert_eq!(error.misbehaviour(), Some(Misbehaviour::InvalidStreamId));
//!     assert!(client.drain().await.unwrap().contains(&Frame::go_away(1)));
//! });
//! ```

pub mod http2;
pub mod yamux;

use std::boxed::Box;
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::vec::Vec;
use std::{fmt, mem};

use super::{End, Sim};
use crate::Transport;

/// The far end of a link, for the `Frame` of [`yamux`] or of [`http2`]. It reads, writes and answers only when it is
/// told to. Dropping it hangs up.
pub struct Peer<F> {
    sim: Sim,
    end: End,
    script: Script<F>,
    /// What goes ahead of the first bytes.
    preface: &'static [u8],
    unparsed: Vec<u8>,
}

/// What differs between the wires.
struct Script<F> {
    encode: fn(&F, &mut Vec<u8>),
    answer: fn(&F) -> Option<F>,
    parse: Box<Parse<F>>,
}

type Parse<F> = dyn FnMut(&mut Vec<u8>) -> io::Result<Option<F>>;

impl<F> Peer<F> {
    fn new(sim: &Sim, end: End, script: Script<F>, preface: &'static [u8]) -> Self {
        Self {
            sim: sim.clone(),
            end,
            script,
            preface,
            unparsed: Vec::new(),
        }
    }

    /// Writes and flushes `frames`.
    ///
    /// # Errors
    /// If the link has failed.
    pub async fn send(&mut self, frames: impl IntoIterator<Item = F>) -> io::Result<()> {
        let mut bytes = Vec::new();
        for frame in frames {
            (self.script.encode)(&frame, &mut bytes);
        }
        self.send_bytes(&bytes).await
    }

    /// Writes and flushes any bytes, such as half of a frame.
    ///
    /// # Errors
    /// If the link has failed.
    pub async fn send_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        for mut rest in [mem::take(&mut self.preface), bytes] {
            while !rest.is_empty() {
                match poll_fn(|cx| self.end.poll_write(cx, &[IoSlice::new(rest)])).await? {
                    0 => return Err(io::ErrorKind::WriteZero.into()),
                    written => rest = &rest[written..],
                }
            }
        }
        poll_fn(|cx| self.end.poll_flush(cx)).await
    }

    /// The next frame, or `None` at the end of input. Cancelling it loses nothing.
    ///
    /// # Errors
    /// If the link has failed, ends inside a frame, or carries another protocol.
    pub async fn recv(&mut self) -> io::Result<Option<F>> {
        let mut block = [0; 4096];
        loop {
            if let Some(frame) = (self.script.parse)(&mut self.unparsed)? {
                return Ok(Some(frame));
            }
            match poll_fn(|cx| self.end.poll_read(cx, &mut block)).await? {
                0 if self.unparsed.is_empty() => return Ok(None),
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                read => self.unparsed.extend(&block[..read]),
            }
        }
    }

    /// Every frame that arrives before the end of input, or before all tasks wait. No time passes.
    ///
    /// # Errors
    /// As for [`recv`](Self::recv).
    pub async fn drain(&mut self) -> io::Result<Vec<F>> {
        let sim = self.sim.clone();
        let mut frames = Vec::new();
        while let Some(frame) = sim.until_idle(self.recv()).await.unwrap_or(Ok(None))? {
            frames.push(frame);
        }
        Ok(frames)
    }

    /// Like [`drain`](Self::drain), but answers pings and SETTINGS, and leaves them out.
    ///
    /// # Errors
    /// As for [`recv`](Self::recv) and [`send`](Self::send).
    pub async fn drain_answering(&mut self) -> io::Result<Vec<F>> {
        let mut others = Vec::new();
        loop {
            let mut answers = Vec::new();
            for frame in self.drain().await? {
                match (self.script.answer)(&frame) {
                    Some(answer) => answers.push(answer),
                    None => others.push(frame),
                }
            }
            if answers.is_empty() {
                return Ok(others);
            }
            self.send(answers).await?;
        }
    }
}

impl<F> fmt::Debug for Peer<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Peer")
            .field("end", &self.end)
            .finish_non_exhaustive()
    }
}

//! A request's body that can be sent again.

use std::boxed::Box;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::vec::Vec;

use bytes::{Buf, Bytes};
use http_body::{Body, Frame};

/// What a frame counts for beyond its data, so that a body of empty frames has a limit too.
const FRAME_COST: usize = 64;

/// A smaller frame is copied. In a proxy it may be a slice of a read block, and keep all of that alive.
const LARGE_FRAME: usize = 128 * 1024;

pub(super) struct Replay<B> {
    body: Pin<Box<B>>,
    has_ended: bool,
    /// The frames that the body has given, and how many of them this try has taken.
    kept: Vec<Frame<Bytes>>,
    taken: usize,
    /// How many more bytes may be kept. `None` once a frame was not kept.
    room: Option<usize>,
}

impl<B> Replay<B> {
    pub(super) fn new(body: B, limit: usize) -> Self {
        Self {
            body: Box::pin(body),
            has_ended: false,
            kept: Vec::new(),
            taken: 0,
            room: Some(limit),
        }
    }

    /// Starts again from the first frame. False if that is no longer possible.
    pub(super) fn rewind(&mut self) -> bool {
        self.taken = 0;
        self.room.is_some()
    }

    /// There will be no further try.
    pub(super) fn stop_keeping(&mut self) {
        self.kept.drain(..self.taken);
        self.kept.shrink_to_fit();
        self.taken = 0;
        self.room = None;
    }

    fn keep(&mut self, frame: &mut Frame<Bytes>) {
        let cost = frame.data_ref().map_or(0, Bytes::len) + FRAME_COST;
        self.room = self.room.and_then(|room| room.checked_sub(cost));
        if self.room.is_some() {
            if let Some(data) = frame.data_mut().filter(|it| it.len() < LARGE_FRAME) {
                *data = Bytes::copy_from_slice(data);
            }
            self.kept.push(copy(frame));
            self.taken += 1;
        } else {
            self.stop_keeping();
        }
    }
}

impl<B: Body> Body for Replay<B> {
    type Data = Bytes;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, B::Error>>> {
        if let Some(frame) = self.kept.get(self.taken).map(copy) {
            self.taken += 1;
            return Poll::Ready(Some(Ok(frame)));
        }
        if self.has_ended {
            return Poll::Ready(None);
        }
        let frame = ready!(self.body.as_mut().poll_frame(cx)).transpose()?;
        let mut frame =
            frame.map(|it| it.map_data(|mut data| data.copy_to_bytes(data.remaining())));
        match &mut frame {
            Some(frame) => self.keep(frame),
            None => self.has_ended = true,
        }
        Poll::Ready(frame.map(Ok))
    }
}

fn copy(frame: &Frame<Bytes>) -> Frame<Bytes> {
    match frame.trailers_ref() {
        Some(trailers) => Frame::trailers(trailers.clone()),
        None => Frame::data(frame.data_ref().cloned().unwrap_or_default()),
    }
}

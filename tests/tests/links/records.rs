//! A transport that moves bytes as TLS does: in records, of which nothing is read until all has come.

use std::io::{self, IoSlice};
use std::task::{Context, Poll, ready};

use bytes::{Buf, BufMut, BytesMut};
use sansmux::Transport;
use sansmux::testing::End;
use sansmux_tests::harness::KIB;

const RECORD_LEN: usize = 16 * KIB;

/// rustls takes this much before the socket has taken any.
const WRITE_BUFFER: usize = 64 * KIB;

pub struct Records {
    end: End,
    unsent: BytesMut,
    partial: BytesMut,
    record: BytesMut,
}

impl Records {
    pub fn new(end: End) -> Self {
        let [unsent, partial, record] = Default::default();
        Self {
            end,
            unsent,
            partial,
            record,
        }
    }

    fn poll_send(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        while !self.unsent.is_empty() {
            let len = ready!(self.end.poll_write(cx, &[IoSlice::new(&self.unsent)]))?;
            self.unsent.advance(len);
        }
        Poll::Ready(Ok(()))
    }

    fn take_record(&mut self) -> Option<BytesMut> {
        let len = usize::from(u16::from_be_bytes(*self.partial.first_chunk()?));
        (self.partial.len() >= 2 + len).then(|| self.partial.split_to(2 + len).split_off(2))
    }
}

impl Transport for Records {
    fn poll_read(&mut self, cx: &mut Context<'_>, buffer: &mut [u8]) -> Poll<io::Result<usize>> {
        while self.record.is_empty() {
            if let Some(record) = self.take_record() {
                self.record = record;
                continue;
            }
            match ready!(self.end.poll_read(cx, buffer))? {
                0 => return Poll::Ready(Ok(0)),
                len => self.partial.put_slice(&buffer[..len]),
            }
        }
        let len = buffer.len().min(self.record.len());
        self.record.copy_to_slice(&mut buffer[..len]);
        Poll::Ready(Ok(len))
    }

    fn poll_write(
        &mut self,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if self.poll_send(cx)?.is_pending() && self.unsent.len() >= WRITE_BUFFER {
            return Poll::Pending;
        }
        let mut taken = Vec::new().limit(WRITE_BUFFER - self.unsent.len());
        for slice in slices {
            taken.put_slice(&slice[..slice.len().min(taken.remaining_mut())]);
        }
        for record in taken.get_ref().chunks(RECORD_LEN) {
            self.unsent.put_u16(record.len() as u16);
            self.unsent.put_slice(record);
        }
        let _ = self.poll_send(cx)?;
        Poll::Ready(Ok(taken.get_ref().len()))
    }

    fn poll_flush(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send(cx))?;
        self.end.poll_flush(cx)
    }

    fn poll_shutdown(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_send(cx))?;
        self.end.poll_shutdown(cx)
    }
}

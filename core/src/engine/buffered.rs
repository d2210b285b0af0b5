//! Reads that leave bytes in the queue until the whole answer is there.

use core::task::{Poll, ready};

use bytes::Bytes;

use super::Engine;
use super::search::Search;
use crate::error::{Error, ErrorKind};
use crate::key::StreamKey;

/// What a read that had to wait has done to the bytes at the front of the queue.
#[derive(Debug, Default)]
pub(super) struct Progress {
    /// Their credit has gone back, or a message larger than the window could never be whole.
    pub(super) prepaid: usize,
    pub(super) search: Option<Search>,
}

impl Progress {
    /// Follows the removal of `count` bytes, and says whether anything is left to remember.
    pub(super) fn advance(&mut self, count: usize) -> bool {
        self.prepaid = self.prepaid.saturating_sub(count);
        self.search = self.search.take().and_then(|search| search.without(count));
        self.prepaid > 0 || self.search.is_some()
    }
}

/// What a search has shown of the queue.
struct Scan {
    /// How many bytes are sure to come before the delimiter.
    before: usize,
    is_found: bool,
    queued: usize,
}

impl<S: Default> Engine<S> {
    pub(crate) fn recv_exact(
        &mut self,
        key: StreamKey,
        count: usize,
    ) -> Poll<Result<Bytes, Error>> {
        let queued = ready!(self.readable(key))?.recv.queue.len();
        if queued >= count {
            return Poll::Ready(self.remove(key, count, 0));
        }
        ready!(self.await_more(key))?;
        Poll::Ready(Err(early_end(format_args!(
            "with {queued} of {count} bytes there"
        ))))
    }

    pub(crate) fn peek(&mut self, key: StreamKey, count: usize) -> Poll<Result<Bytes, Error>> {
        if ready!(self.readable(key))?.recv.queue.len() < count {
            ready!(self.await_more(key))?;
        }
        Poll::Ready(Ok(self.table.lookup_mut(key)?.recv.queue.lend(count)))
    }

    pub(crate) fn recv_to_end(
        &mut self,
        key: StreamKey,
        limit: usize,
    ) -> Poll<Result<Bytes, Error>> {
        let queued = ready!(self.readable(key))?.recv.queue.len();
        check_limit(queued, limit, "the end")?;
        ready!(self.await_more(key))?;
        Poll::Ready(self.remove(key, queued, 0))
    }

    pub(crate) fn recv_until(
        &mut self,
        key: StreamKey,
        delimiter: &[u8],
        limit: usize,
    ) -> Poll<Result<Option<Bytes>, Error>> {
        let scan = ready!(self.scan(key, delimiter, limit))?;
        check_limit(scan.before, limit, "the delimiter")?;
        if scan.is_found {
            return Poll::Ready(self.remove(key, scan.before, delimiter.len()).map(Some));
        }
        ready!(self.await_more(key))?;
        Poll::Ready(match scan.queued {
            0 => Ok(None),
            queued => Err(early_end(format_args!(
                "with {queued} bytes and no delimiter there"
            ))),
        })
    }

    pub(crate) fn recv_line(
        &mut self,
        key: StreamKey,
        limit: usize,
    ) -> Poll<Result<Option<Bytes>, Error>> {
        let scan = ready!(self.scan(key, b"\n", limit))?;
        let queue = &self.table.lookup(key)?.recv.queue;
        let last = scan
            .before
            .checked_sub(1)
            .and_then(|at| queue.pieces_from(at).next()?.first());
        let len = scan.before - usize::from(last == Some(&b'\r'));
        check_limit(len, limit, "the end of the line")?;
        if scan.is_found {
            return Poll::Ready(self.remove(key, len, scan.before - len + 1).map(Some));
        }
        ready!(self.await_more(key))?;
        check_limit(scan.queued, limit, "the end of the line")?;
        Poll::Ready(Ok(
            Some(self.remove(key, scan.queued, 0)?).filter(|rest| !rest.is_empty())
        ))
    }

    pub(crate) fn skip_through(
        &mut self,
        key: StreamKey,
        delimiter: &[u8],
        left: &mut usize,
    ) -> Poll<Result<bool, Error>> {
        let scan = ready!(self.scan(key, delimiter, *left))?;
        let recv = &self.table.lookup(key)?.recv;
        let before = if recv.finished && !scan.is_found {
            scan.queued
        } else {
            scan.before
        };
        let (within_limit, skipped) = (
            check_limit(before, *left, "the delimiter"),
            before.min(*left),
        );
        *left -= skipped;
        self.consume(key, skipped);
        within_limit?;
        if scan.is_found {
            self.consume(key, delimiter.len());
            return Poll::Ready(Ok(true));
        }
        self.await_more(key).map_ok(|()| false)
    }

    fn scan(
        &mut self,
        key: StreamKey,
        delimiter: &[u8],
        limit: usize,
    ) -> Poll<Result<Scan, Error>> {
        if delimiter.is_empty() {
            return Poll::Ready(Err(Error::misuse("the delimiter is empty")));
        }
        let recv = &mut ready!(self.readable(key))?.recv;
        let queued = recv.queue.len();
        let scan = |before, is_found| {
            Poll::Ready(Ok(Scan {
                before,
                is_found,
                queued,
            }))
        };
        let earlier = (recv.progress.as_mut()).and_then(|progress| progress.search.take());
        // A find beyond the limit fails the read, so it has to be kept for the next one.
        let front = recv.queue.front();
        let near = &front[..front.len().min(limit.saturating_add(delimiter.len()))];
        let mut search = match earlier.filter(|search| search.is_for(delimiter)) {
            Some(search) => search,
            None if queued == 0 => return scan(0, false),
            // Mostly the first piece has the answer, and then nothing is allocated.
            None => match memchr::memmem::find(near, delimiter) {
                Some(before) => return scan(before, true),
                None => Search::new(delimiter),
            },
        };
        if !search.has_found() {
            for piece in recv.queue.pieces_from(search.scanned) {
                search.scan(piece);
                if search.has_found() {
                    break;
                }
            }
        }
        let result = scan(search.scanned - search.matched, search.has_found());
        recv.progress.get_or_insert_default().search = Some(search);
        result
    }

    /// For a read that needs more than the queue has. `Ok` is the clean end: no more will come.
    fn await_more(&mut self, key: StreamKey) -> Poll<Result<(), Error>> {
        let stream = self.table.lookup_mut(key)?;
        let end = stream.end_of_input();
        let queued = stream.recv.queue.len();
        if end.is_pending() && queued > 0 {
            let prepaid = &mut stream.recv.progress.get_or_insert_default().prepaid;
            let unpaid = queued - core::mem::replace(prepaid, queued);
            self.refund(key.slot, unpaid);
        }
        end
    }

    /// Takes `count` bytes, and drops `dropped` more. The queue has them all.
    fn remove(&mut self, key: StreamKey, count: usize, dropped: usize) -> Result<Bytes, Error> {
        let queue = &mut self.table.lookup_mut(key)?.recv.queue;
        let bytes = queue.pop(count, &mut self.pool);
        queue.advance(dropped, &mut self.pool);
        self.dequeued(key.slot, count + dropped);
        Ok(bytes)
    }
}

fn check_limit(len: usize, limit: usize, wanted: &str) -> Result<(), Error> {
    if len <= limit {
        return Ok(());
    }
    let reason = alloc::format!("more bytes came before {wanted} than the read's limit allows");
    Err(Error::peer(ErrorKind::LimitExceeded, reason))
}

fn early_end(detail: core::fmt::Arguments<'_>) -> Error {
    Error::peer(
        ErrorKind::UnexpectedEnd,
        alloc::format!("the peer finished the stream {detail}"),
    )
}

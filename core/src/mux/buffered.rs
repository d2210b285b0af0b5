//! Reads that leave bytes in the queue until the whole answer is there.

use alloc::collections::BTreeMap;
use core::task::{Poll, ready};

use bytes::Bytes;

use super::Mux;
use super::search::Search;
use crate::engine::{Policy, Receiver};
use crate::error::{Error, ErrorKind};
use crate::key::StreamKey;

/// The searches that reads have left unfinished, each with the offset in its stream at which it starts. Without
/// them, a peer that sends a line byte by byte would have it scanned again for each.
#[derive(Debug, Default)]
pub(super) struct Searches(BTreeMap<StreamKey, (u64, Search)>);

impl Searches {
    #[inline]
    pub(super) fn forget(&mut self, key: StreamKey) {
        if !self.0.is_empty() {
            self.0.remove(&key);
        }
    }

    /// The stream's search, if it still holds for a queue that starts at `offset`.
    fn take(&mut self, key: StreamKey, offset: u64) -> Option<Search> {
        let (start, search) = self.0.remove(&key)?;
        search.without(usize::try_from(offset - start).ok()?)
    }
}

/// A receive half whose queue is the application's to read.
pub(crate) struct BufferedReader<'a> {
    key: StreamKey,
    receiver: Receiver<'a>,
    searches: &'a mut Searches,
}

/// What a search has shown of the queue.
struct Scan {
    /// How many bytes are sure to come before the delimiter.
    before: usize,
    is_found: bool,
}

impl<'a, P: Policy> Mux<'a, P> {
    #[inline]
    pub(crate) fn buffered(mut self, key: StreamKey) -> Poll<Result<BufferedReader<'a>, Error>> {
        ready!(self.poll_readable(key))?;
        Poll::Ready(Ok(BufferedReader {
            key,
            receiver: self.engine.streams.receiver(key)?,
            searches: &mut self.layers.searches,
        }))
    }
}

impl BufferedReader<'_> {
    pub(crate) fn recv_exact(&mut self, count: usize) -> Poll<Result<Bytes, Error>> {
        let queued = self.queued();
        if queued >= count {
            return Poll::Ready(Ok(self.take(count, 0)));
        }
        ready!(self.await_more())?;
        Poll::Ready(Err(early_end(format_args!(
            "with {queued} of {count} bytes there"
        ))))
    }

    pub(crate) fn peek(&mut self, count: usize) -> Poll<Result<Bytes, Error>> {
        if self.queued() < count {
            ready!(self.await_more())?;
        }
        Poll::Ready(Ok(self.receiver.read(|queue, _| queue.lend(count))))
    }

    pub(crate) fn recv_to_end(&mut self, limit: usize) -> Poll<Result<Bytes, Error>> {
        check_limit(self.queued(), limit, "the end")?;
        ready!(self.await_more())?;
        Poll::Ready(Ok(self.take(self.queued(), 0)))
    }

    pub(crate) fn recv_until(
        &mut self,
        delimiter: &[u8],
        limit: usize,
    ) -> Poll<Result<Option<Bytes>, Error>> {
        let scan = self.scan(delimiter, limit)?;
        check_limit(scan.before, limit, "the delimiter")?;
        if scan.is_found {
            return Poll::Ready(Ok(Some(self.take(scan.before, delimiter.len()))));
        }
        ready!(self.await_more())?;
        Poll::Ready(match self.queued() {
            0 => Ok(None),
            queued => Err(early_end(format_args!(
                "with {queued} bytes and no delimiter there"
            ))),
        })
    }

    pub(crate) fn recv_line(&mut self, limit: usize) -> Poll<Result<Option<Bytes>, Error>> {
        let scan = self.scan(b"\n", limit)?;
        let byte_at = |at| self.receiver.queue().pieces_from(at).next()?.first();
        let last = scan.before.checked_sub(1).and_then(byte_at);
        let len = scan.before - usize::from(last == Some(&b'\r'));
        check_limit(len, limit, "the end of the line")?;
        if scan.is_found {
            return Poll::Ready(Ok(Some(self.take(len, scan.before - len + 1))));
        }
        ready!(self.await_more())?;
        check_limit(self.queued(), limit, "the end of the line")?;
        let rest = self.take(self.queued(), 0);
        Poll::Ready(Ok(Some(rest).filter(|rest| !rest.is_empty())))
    }

    pub(crate) fn skip_through(
        &mut self,
        delimiter: &[u8],
        left: &mut usize,
    ) -> Poll<Result<bool, Error>> {
        let scan = self.scan(delimiter, *left)?;
        let is_last = !scan.is_found && self.receiver.stream().has_received_fin();
        let before = if is_last { self.queued() } else { scan.before };
        let within_limit = check_limit(before, *left, "the delimiter");
        let skipped = before.min(*left);
        *left -= skipped;
        self.receiver
            .read(|queue, pool| queue.advance(skipped, pool));
        within_limit?;
        if scan.is_found {
            self.take(0, delimiter.len());
            return Poll::Ready(Ok(true));
        }
        self.await_more().map_ok(|()| false)
    }

    fn queued(&self) -> usize {
        self.receiver.queue().len()
    }

    fn scan(&mut self, delimiter: &[u8], limit: usize) -> Result<Scan, Error> {
        if delimiter.is_empty() {
            return Err(Error::misuse("the delimiter is empty"));
        }
        let (queue, offset) = (self.receiver.queue(), self.receiver.offset());
        // A find beyond the limit fails the read, so it has to be kept for the next one.
        let front = queue.front();
        let near = &front[..front.len().min(limit.saturating_add(delimiter.len()))];
        let earlier = self.searches.take(self.key, offset);
        let mut search = match earlier.filter(|search| search.is_for(delimiter)) {
            Some(search) => search,
            None if queue.is_empty() => {
                return Ok(Scan {
                    before: 0,
                    is_found: false,
                });
            }
            // Mostly the first piece has the answer, and then nothing is allocated.
            None => match memchr::memmem::find(near, delimiter) {
                Some(before) => {
                    return Ok(Scan {
                        before,
                        is_found: true,
                    });
                }
                None => Search::new(delimiter),
            },
        };
        if !search.has_found() {
            for piece in queue.pieces_from(search.scanned()) {
                search.scan(piece);
                if search.has_found() {
                    break;
                }
            }
        }
        let scan = Scan {
            before: search.before(),
            is_found: search.has_found(),
        };
        self.searches.0.insert(self.key, (offset, search));
        Ok(scan)
    }

    /// For a read that needs more than the queue has. `Ok` is the clean end: no more will come.
    fn await_more(&mut self) -> Poll<Result<(), Error>> {
        let end = self.receiver.end_of_input();
        if end.is_pending() && self.queued() > 0 {
            // Otherwise a message larger than the window could never be whole.
            self.receiver.release_early();
        }
        end
    }

    /// Takes `count` bytes, and then drops a delimiter of `dropped` bytes. The queue has them all.
    fn take(&mut self, count: usize, dropped: usize) -> Bytes {
        if dropped > 0 {
            self.searches.forget(self.key);
        }
        self.receiver.read(|queue, pool| {
            let bytes = queue.pop(count, pool);
            queue.advance(dropped, pool);
            bytes
        })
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

//! When pings are sent, and what the peer's input shows of its health.

use core::task::Poll;
use core::time::Duration;

use super::Engine;
use super::liveness::Circumstances;
use super::policy::Policy;
use super::streams::PONG;
use crate::error::Error;
use crate::key::PingKey;
use crate::time::Time;

impl<P: Policy> Engine<P> {
    pub(crate) fn ping(&mut self) -> PingKey {
        self.request_poll();
        PingKey {
            machine: self.id,
            number: self.pings.request_ping(),
        }
    }

    /// Asks for any frame that the peer answers in order.
    pub(crate) fn probe(&mut self) {
        self.request_poll();
        self.pings.request_probe();
    }

    /// Starts with `count` pings, which give windows a round-trip time and make a quiet peer speak.
    pub(crate) fn start_with_pings(&mut self, count: u64) {
        self.pings.request_up_to(count);
    }

    pub(crate) fn is_answered(&self, ping: PingKey) -> bool {
        self.pings.is_answered(ping.number)
    }

    /// Whether the peer has answered a ping that was behind all payload.
    pub(crate) fn is_payload_confirmed(&self) -> bool {
        self.pings.is_payload_confirmed()
    }

    pub(crate) fn pong(&self, ping: PingKey) -> Poll<Result<Duration, Error>> {
        if ping.machine != self.id {
            return Poll::Ready(Err(Error::misuse("the ping belongs to another connection")));
        }
        match (self.pings.latest_rtt(), self.connection.write_error()) {
            (Some(rtt), _) if self.is_answered(ping) => Poll::Ready(Ok(rtt)),
            (_, Some(error)) => Poll::Ready(Err(error.clone())),
            _ => Poll::Pending,
        }
    }

    /// Takes a pong, which `answers` compares with the number of a ping. A stray one is ignored.
    pub(crate) fn receive_pong(&mut self, answers: impl Fn(u64) -> bool) {
        if self.pings.receive_pong(self.now, answers) {
            self.streams.announce(PONG);
            self.note_peer_reads();
            self.linger_if_confirmed();
        }
    }

    /// A frame that was made at `sent_at` has been answered.
    pub(crate) fn sample_rtt(&mut self, sent_at: Time) {
        self.pings.sample_rtt(sent_at, self.now);
    }

    /// The peer has sent what only reading our bytes gives it cause for, such as a window update.
    #[inline]
    pub(crate) fn note_peer_reads(&mut self) {
        self.liveness.note_peer_reads(self.now);
    }

    #[inline]
    pub(crate) fn note_first_frame(&mut self) {
        self.liveness.note_first_frame();
    }

    /// How long a peer that is heard may show no progress.
    pub(crate) fn longest_pause(&self) -> Duration {
        self.liveness.longest_pause()
    }

    /// How long the peer may be silent.
    pub(crate) fn longest_silence(&self) -> Duration {
        self.liveness.longest_silence()
    }

    #[inline]
    pub(crate) fn bytes_sent(&self) -> u64 {
        self.liveness.bytes_sent()
    }

    /// `len` bytes have arrived. Gives the count of all so far if they are to be decoded.
    #[inline]
    pub(crate) fn note_input(&mut self, len: usize) -> Option<u64> {
        self.liveness.note_received(len, self.now);
        if !self.takes_input() {
            return None;
        }
        // The sender's keep-alive ping may be far behind its data in some buffer, so an end that has only
        // listened for an interval speaks up unasked.
        if let Some(keep_alive) = self.liveness.keep_alive()
            && let Some(sent_at) = self.outbox.last_filled_at()
            && sent_at + keep_alive.interval <= self.now
        {
            self.pings.request_keep_alive(keep_alive.is_explicit, false);
            self.streams.request_progress_report();
        }
        self.streams.activity_mut().note_bytes(len);
        self.request_poll();
        Some(self.liveness.bytes_received())
    }

    /// Of the bytes of [`note_input`](Self::note_input), `len` are decoded, and `left` will be handed over again.
    #[inline]
    pub(crate) fn note_decoded(&mut self, len: usize, left: usize, is_within_frame: bool) {
        self.liveness.take_back_received(left);
        self.arrivals.note(len, is_within_frame, self.now);
    }

    #[inline]
    pub(super) fn circumstances(&self) -> Circumstances {
        Circumstances {
            reads_frames: self.connection.reads_frames(),
            can_ping: self.connection.write_error().is_none(),
            blocked_since: self.outbox.blocked_since(),
        }
    }

    pub(super) fn expire_liveness(&mut self) {
        match self.liveness.tick(self.now, self.circumstances()) {
            Ok(None) => {}
            Ok(Some(keep_alive)) => {
                let is_idle = self.streams.queued_to_send() == 0;
                self.pings
                    .request_keep_alive(keep_alive.is_explicit, is_idle);
                self.request_poll();
            }
            Err(error) => self.terminate(error),
        }
    }
}

//! The public traits of a session. Each method only names the layer that has the call.

/// Implements the traits for `$session`, which is a [`Wire`](super::Wire) or has one as its field `$field`.
macro_rules! implement_machine {
    ($session:ty $(, $field:tt)?) => {
        const _: () = {
            use core::task::{Poll, ready};
            use core::time::Duration;

            use bytes::{BufMut, Bytes};
            use $crate::mux::{Wire, machine};
            use $crate::negotiate::{Plan, Step};
            use $crate::{
                Action, Batch, Cause, ConnectionId, ConnectionStats, Error, ErrorCode, Event, PingKey, StreamKey,
                StreamStats, Time, Urgency,
            };

            #[inline(always)]
            fn wire(session: &$session) -> &impl Wire {
                &(*session)$(.$field)?
            }

            #[inline(always)]
            fn wire_mut(session: &mut $session) -> &mut impl Wire {
                &mut (*session)$(.$field)?
            }

            impl $crate::machine::Sealed for $session {
                #[cfg(feature = "testing")]
                fn describe(&self, waiters: $crate::machine::Waiters<'_>) -> alloc::string::String {
                    $crate::mux::describe::describe(wire(self), waiters.0)
                }
            }

            #[cfg(any(feature = "driver", feature = "handles"))]
            impl $crate::machine::Driven for $session {
                fn withhold(&mut self, key: StreamKey, is_withheld: bool) {
                    wire_mut(self).mux().engine.streams.withhold(key, is_withheld);
                }

                fn needs(&self) -> $crate::machine::Needs {
                    wire(self).engine().needs()
                }

                #[cfg(feature = "driver")]
                fn has_room_to_open(&self) -> bool {
                    wire(self).engine().streams.has_room_to_open()
                }

                fn has_timeout_by(&self, now: Time) -> bool {
                    machine::next_timeout(wire(self)).is_some_and(|at| at <= now)
                }

                fn is_at_rest(&self) -> bool {
                    wire(self).engine().is_at_rest()
                }

                fn awaits_writer(&mut self) -> bool {
                    wire_mut(self).mux().engine.streams.awaits_writer()
                }

                fn receive_some(&mut self, now: Time, bytes: &[u8], shared: Option<(&Bytes, usize)>, work: &mut usize) -> usize {
                    machine::receive_some(wire_mut(self), now, bytes, shared, work)
                }

                fn claim_read_buffer(&mut self, len: usize) -> bool {
                    wire_mut(self).mux().engine.claim_read_buffer(len)
                }
            }

            impl $crate::Machine for $session {
                fn poll_action(&mut self, now: Time) -> Option<Action> {
                    machine::poll_action(wire_mut(self), now)
                }

                #[inline]
                fn needs_poll(&self) -> bool {
                    wire(self).engine().needs_poll()
                }

                #[inline]
                fn write_done(&mut self, now: Time, batch: Batch) {
                    machine::write_done(wire_mut(self), now, batch);
                }

                #[inline]
                fn flush_done(&mut self, now: Time) {
                    machine::flush_done(wire_mut(self), now);
                }

                fn shutdown_done(&mut self, now: Time) {
                    machine::shutdown_done(wire_mut(self), now);
                }

                fn write_failed(&mut self, cause: Cause) {
                    wire_mut(self).mux().engine.write_failed(cause);
                }

                fn set_vectored(&mut self, vectored: bool) {
                    wire_mut(self).mux().engine.set_vectored(vectored);
                }

                fn set_half_close(&mut self, has_half_close: bool) {
                    wire_mut(self).mux().engine.set_half_close(has_half_close);
                }

                fn receive(&mut self, now: Time, bytes: &[u8]) {
                    machine::receive(wire_mut(self), now, bytes, None, &mut { usize::MAX });
                }

                fn receive_shared(&mut self, now: Time, bytes: Bytes, backing: usize) {
                    let shared = Some((&bytes, backing));
                    machine::receive(wire_mut(self), now, &bytes, shared, &mut { usize::MAX });
                }

                fn receive_eof(&mut self) {
                    machine::receive_eof(wire_mut(self));
                }

                fn read_failed(&mut self, cause: Cause) {
                    wire_mut(self).mux().engine.read_failed(cause);
                }

                #[inline]
                fn deadline(&self) -> Option<Time> {
                    machine::deadline(wire(self))
                }

                fn tick(&mut self, now: Time) {
                    machine::tick(wire_mut(self), now);
                }

                #[inline]
                fn outcome(&self) -> Option<Result<(), Error>> {
                    wire(self).engine().outcome()
                }
            }

            impl $crate::Streams for $session {
                #[inline]
                fn poll_event(&mut self) -> Option<Event> {
                    wire_mut(self).mux().engine.streams.poll_event(Event::Negotiated)
                }

                #[inline]
                fn admitted(&self, key: StreamKey) -> Poll<Result<(), Error>> {
                    wire(self).engine().streams.admitted(key)
                }

                #[inline]
                fn write(&mut self, key: StreamKey, data: &[u8]) -> Poll<Result<usize, Error>> {
                    wire_mut(self).mux().write(key, data)
                }

                #[inline]
                fn send(&mut self, key: StreamKey, data: &mut Bytes) -> Poll<Result<(), Error>> {
                    wire_mut(self).mux().send(key, data)
                }

                #[inline]
                fn flush(&mut self, key: StreamKey) -> Poll<Result<(), Error>> {
                    wire_mut(self).mux().flush(key)
                }

                #[inline]
                fn finish(&mut self, key: StreamKey) -> Result<(), Error> {
                    wire_mut(self).mux().finish(key)
                }

                #[inline]
                fn read(&mut self, key: StreamKey, into: &mut dyn BufMut) -> Poll<Result<usize, Error>> {
                    wire_mut(self).mux().read(key, into)
                }

                #[inline]
                fn recv(&mut self, key: StreamKey) -> Poll<Result<Option<Bytes>, Error>> {
                    wire_mut(self).mux().recv(key)
                }

                fn recv_up_to(&mut self, key: StreamKey, limit: usize) -> Poll<Result<Option<Bytes>, Error>> {
                    wire_mut(self).mux().recv_up_to(key, limit)
                }

                fn recv_exact(&mut self, key: StreamKey, count: usize) -> Poll<Result<Bytes, Error>> {
                    ready!(wire_mut(self).mux().buffered(key))?.recv_exact(count)
                }

                fn recv_until(&mut self, key: StreamKey, delimiter: &[u8], limit: usize) -> Poll<Result<Option<Bytes>, Error>> {
                    ready!(wire_mut(self).mux().buffered(key))?.recv_until(delimiter, limit)
                }

                fn recv_line(&mut self, key: StreamKey, limit: usize) -> Poll<Result<Option<Bytes>, Error>> {
                    ready!(wire_mut(self).mux().buffered(key))?.recv_line(limit)
                }

                fn recv_to_end(&mut self, key: StreamKey, limit: usize) -> Poll<Result<Bytes, Error>> {
                    ready!(wire_mut(self).mux().buffered(key))?.recv_to_end(limit)
                }

                fn peek(&mut self, key: StreamKey, count: usize) -> Poll<Result<Bytes, Error>> {
                    ready!(wire_mut(self).mux().buffered(key))?.peek(count)
                }

                fn skip_through(&mut self, key: StreamKey, delimiter: &[u8], left: &mut usize) -> Poll<Result<bool, Error>> {
                    ready!(wire_mut(self).mux().buffered(key))?.skip_through(delimiter, left)
                }

                fn lend(&mut self, key: StreamKey) -> Poll<Result<Option<Bytes>, Error>> {
                    wire_mut(self).mux().lend(key)
                }

                fn consume(&mut self, key: StreamKey, count: usize) {
                    wire_mut(self).mux().consume(key, count);
                }

                fn negotiate(&mut self, key: StreamKey, plan: &Plan) -> Result<(), Error> {
                    wire_mut(self).mux().negotiate(key, plan)
                }

                fn negotiation_step(&mut self, key: StreamKey) -> Poll<Result<Step, Error>> {
                    wire_mut(self).mux().negotiation_step(key)
                }

                fn answer(&mut self, key: StreamKey, take: bool) {
                    wire_mut(self).mux().answer(key, take);
                }

                fn reset(&mut self, key: StreamKey, code: Option<ErrorCode>) {
                    wire_mut(self).mux().reset(key, code, None);
                }

                fn reset_with_cause(&mut self, key: StreamKey, code: Option<ErrorCode>, cause: Cause) {
                    wire_mut(self).mux().reset(key, code, Some(cause));
                }

                fn ended(&self, key: StreamKey) -> Poll<Result<(), Error>> {
                    wire(self).engine().streams.ended(key)
                }

                #[inline]
                fn release_send(&mut self, key: StreamKey) {
                    wire_mut(self).mux().release_send(key);
                }

                #[inline]
                fn release_recv(&mut self, key: StreamKey) {
                    wire_mut(self).mux().release_recv(key);
                }

                fn set_urgency(&mut self, key: StreamKey, urgency: Urgency) {
                    wire_mut(self).change_urgency(key, urgency);
                }

                #[inline]
                fn stream_stats(&self, key: StreamKey) -> Option<StreamStats> {
                    wire(self).engine().streams.lookup(key).ok().map(|(stream, _)| stream.stats())
                }

                fn connection_id(&self) -> ConnectionId {
                    wire(self).engine().id()
                }

                #[inline]
                fn draining(&self) -> Poll<Error> {
                    wire(self).engine().streams.check_opens_allowed().err().map_or(Poll::Pending, Poll::Ready)
                }

                fn stats(&self) -> ConnectionStats {
                    wire(self).engine().stats()
                }

                fn set_max_own_streams(&mut self, limit: u32) {
                    wire_mut(self).mux().engine.streams.set_max_own_streams(limit);
                }

                fn set_max_peer_streams(&mut self, limit: u32) {
                    wire_mut(self).limit_peer_streams(limit);
                }

                fn ping(&mut self) -> PingKey {
                    wire_mut(self).mux().engine.ping()
                }

                fn pong(&self, ping: PingKey) -> Poll<Result<Duration, Error>> {
                    wire(self).engine().pong(ping)
                }

                fn close(&mut self, timeout: Duration) {
                    wire_mut(self).begin_close(timeout);
                }

                fn abort(&mut self, reason: &str) {
                    wire_mut(self).mux().engine.abort(reason);
                }
            }
        };
    };
}

pub(crate) use implement_machine;

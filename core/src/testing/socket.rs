//! The sending side of a link that is shaped like a TCP socket.
//!
//! No task moves its bytes. Each call on the link first works out what has left since the last one.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use super::pipe::{PACKET, PipeState, wake};

/// On a fast link, packets grow so that no more than this many leave each second.
const PACKETS_PER_SECOND: u32 = 2000;

/// What the writer's kernel holds.
#[derive(Debug)]
pub(super) struct SendBuffer {
    size: usize,
    unsent: VecDeque<u8>,
    /// Set when the buffer fills, and cleared once it is half empty.
    is_blocked: bool,
    /// The end of input follows the unsent bytes.
    is_shut_down: bool,
    is_dropped: bool,
    /// When bytes reach the end that has been dropped, whose kernel answers with a reset.
    reset_at: Option<Duration>,
}

impl SendBuffer {
    pub(super) fn new(size: usize) -> Self {
        Self {
            size,
            unsent: VecDeque::new(),
            is_blocked: false,
            is_shut_down: false,
            is_dropped: false,
            reset_at: None,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.unsent.len()
    }

    pub(super) fn room(&self) -> usize {
        if self.is_blocked {
            0
        } else {
            self.size - self.unsent.len()
        }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.unsent.extend(bytes);
        self.is_blocked = self.unsent.len() == self.size;
    }

    pub(super) fn shut_down(&mut self) {
        self.is_shut_down = true;
    }

    pub(super) fn is_shut_down(&self) -> bool {
        self.is_shut_down
    }

    pub(super) fn mark_dropped(&mut self) {
        self.is_dropped = true;
    }
}

impl PipeState {
    /// Sends the packets whose time has come, and the end or the reset behind them.
    pub(super) fn drain_send_buffer(&mut self) {
        let now = self.timeline.now();
        let Some(buffer) = self.socket.as_mut().filter(|_| self.ending.is_none()) else {
            return;
        };
        if self.black_hole {
            buffer.unsent.clear();
            buffer.is_blocked = false;
            return;
        }
        let rate = self.faults.bytes_per_second;
        let delay = self.faults.delay;
        let packet = packet_len(rate);
        let reset_at = buffer.reset_at.filter(|at| *at <= now);
        while self.busy_until <= reset_at.unwrap_or(now) {
            let window = self.faults.capacity.saturating_sub(self.in_flight.len());
            let len = buffer.unsent.len().min(window).min(packet);
            if len == 0 {
                // Idle time earns no credit for a later burst.
                self.busy_until = now;
                break;
            }
            let (front, back) = buffer.unsent.as_slices();
            let from_front = len.min(front.len());
            self.in_flight.extend(&front[..from_front]);
            self.in_flight.extend(&back[..len - from_front]);
            buffer.unsent.drain(..len);
            self.busy_until += sending_time(len, rate);
            let arrival = self.busy_until.saturating_add(delay);
            if self.arrivals.is_empty() {
                wake(&mut self.reader);
            }
            self.arrivals.push_back((arrival, len));
        }
        if buffer.is_blocked && buffer.unsent.len() <= buffer.size / 2 {
            buffer.is_blocked = false;
            wake(&mut self.writer);
        }
        let (ending, leaves_at) = match reset_at {
            _ if buffer.is_shut_down && buffer.unsent.is_empty() => (Ok(()), self.busy_until),
            Some(at) => (Err(io::ErrorKind::ConnectionReset), at),
            None => return,
        };
        buffer.unsent.clear();
        self.ending = Some(ending);
        self.ending_arrives = leaves_at.saturating_add(delay);
        wake(&mut self.reader);
    }

    /// When a blocked writer should look again. `None` if only the reader can make room.
    pub(super) fn next_chance_to_write(&self) -> Option<Duration> {
        let buffer = self.socket.as_ref()?;
        let window = self.faults.capacity.saturating_sub(self.in_flight.len());
        let excess = buffer.unsent.len().saturating_sub(buffer.size / 2);
        let ahead = excess.min(window).checked_sub(1)?;
        // A packet leaves the buffer whole, as its sending starts.
        let rate = self.faults.bytes_per_second;
        let packets_ahead = u32::try_from(ahead / packet_len(rate)).unwrap_or(u32::MAX);
        Some(self.busy_until + sending_time(packet_len(rate), rate) * packets_ahead)
    }

    /// If this direction's writer is dropped, schedules a reset for when the first bytes of
    /// `opposite` reach it.
    pub(super) fn reset_if_dropped(&mut self, opposite: &Self) {
        self.drain_send_buffer();
        if let Some(buffer) = self.socket.as_mut().filter(|buffer| buffer.is_dropped)
            && let Some((arrival, _)) = opposite.arrivals.front()
        {
            let now = self.timeline.now();
            buffer.reset_at.get_or_insert(now.max(*arrival));
            self.drain_send_buffer();
        }
    }

    /// When this direction's reset reaches the other end, whose writes fail from then on.
    pub(super) fn reset_arrives(&self) -> Option<Duration> {
        let reset_at = self.socket.as_ref()?.reset_at.filter(|_| !self.black_hole);
        Some(reset_at?.saturating_add(self.faults.delay))
    }
}

fn packet_len(bytes_per_second: Option<u32>) -> usize {
    bytes_per_second.map_or(usize::MAX, |rate| {
        PACKET.max((rate / PACKETS_PER_SECOND) as usize)
    })
}

fn sending_time(len: usize, bytes_per_second: Option<u32>) -> Duration {
    bytes_per_second.map_or(Duration::ZERO, |rate| {
        Duration::from_secs(len as u64) / rate
    })
}

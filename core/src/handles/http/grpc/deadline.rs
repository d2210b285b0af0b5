//! The field `grpc-timeout`.

use std::format;
use std::task::{Context, Poll};
use std::time::Duration;

use http::HeaderMap;

use super::status::{Code, Status};
use crate::driver::{AnyClock, Clock};
use crate::error::{Error, ErrorKind};
use crate::http2::code::CANCEL;
use crate::time::Time;

const MAX_DIGITS: usize = 8;
const PASSED: &str = "the call's deadline has passed (grpc-timeout)";

#[derive(Clone)]
pub(in crate::handles::http) struct Deadline {
    clock: AnyClock,
    at: Time,
}

impl Deadline {
    /// The deadline of a call that starts now.
    pub(super) fn of(fields: &HeaderMap, clock: &AnyClock) -> Result<Option<Self>, Status> {
        let Some(value) = fields.get("grpc-timeout") else {
            return Ok(None);
        };
        let timeout = parse_timeout(value.as_bytes()).ok_or_else(|| Status {
            code: Code::Internal,
            message: format!("grpc-timeout is not 1 to {MAX_DIGITS} digits and a unit"),
        })?;
        Ok(Some(Self {
            at: clock.now() + timeout,
            clock: clock.clone(),
        }))
    }

    /// A timer may be late, so the clock is asked too.
    pub(super) fn poll_status(&mut self, cx: &mut Context<'_>) -> Poll<Status> {
        if self.clock.now() < self.at {
            std::task::ready!(self.clock.poll_until(cx, self.at));
        }
        Poll::Ready(Status {
            code: Code::DeadlineExceeded,
            message: PASSED.into(),
        })
    }

    pub(in crate::handles::http) fn poll_error(&mut self, cx: &mut Context<'_>) -> Poll<Error> {
        let error = |_| Error::local(ErrorKind::TimedOut, PASSED).with_code(Some(CANCEL));
        self.poll_status(cx).map(error)
    }
}

fn parse_timeout(value: &[u8]) -> Option<Duration> {
    let (unit, digits) = value.split_last()?;
    if digits.len() > MAX_DIGITS || !digits.iter().all(u8::is_ascii_digit) {
        return None;
    }
    let count: u64 = str::from_utf8(digits).ok()?.parse().ok()?;
    Some(match unit {
        b'H' => Duration::from_secs(count * 3600),
        b'M' => Duration::from_secs(count * 60),
        b'S' => Duration::from_secs(count),
        b'm' => Duration::from_millis(count),
        b'u' => Duration::from_micros(count),
        b'n' => Duration::from_nanos(count),
        _ => return None,
    })
}

//! What a machine made of its input.

use std::fmt::Debug;

use super::*;

/// The level, the code on the wire, and words that the local error has.
#[derive(Clone, Copy, Debug)]
pub enum Verdict {
    Tolerated,
    StreamError(u32, &'static str),
    ConnectionError(u32, &'static str),
}

impl<S: Role> Peer<S> {
    /// Compares the output and the local error with `expected`. `stream_error` is what the
    /// application was told about the stream in question.
    pub fn judge(&mut self, expected: Verdict, stream_error: Option<Error>) -> Result<(), String> {
        let probe = Frame::ping(0x0123_4567_89ab_cdef);
        let mut frames = self.exchange(std::slice::from_ref(&probe));
        let is_alive = frames.contains(&probe.with(ACK));
        if self.is_shut_down {
            frames = self.log.last().into_iter().cloned().collect();
        }
        frames.retain(|frame| matches!(frame.kind, RST_STREAM | GOAWAY));
        let error = if self.is_shut_down {
            self.receive_eof();
            self.outcome().and_then(Result::err)
        } else {
            stream_error
        };
        let says = |code, words| {
            error.as_ref().is_some_and(|error| {
                let kind = match code {
                    ENHANCE_YOUR_CALM => ErrorKind::LimitExceeded,
                    REFUSED_STREAM => ErrorKind::Refused,
                    _ => ErrorKind::Protocol,
                };
                (error.kind(), error.code()) == (kind, Some(ErrorCode::new(code)))
                    && error.to_string().contains(words)
            })
        };
        let agrees = match (expected, &frames[..]) {
            (Tolerated, []) => is_alive && error.is_none(),
            (StreamError(code, words), [reset]) => {
                is_alive && *reset == Frame::reset(reset.stream, code) && says(code, words)
            }
            (ConnectionError(code, words), [.., last]) if last.kind == GOAWAY => {
                self.is_shut_down && !is_alive && last.word(1) == code && says(code, words)
            }
            _ => false,
        };
        let seen: Vec<_> = (frames.iter())
            .map(|frame| (frame.kind, frame.word(usize::from(frame.kind == GOAWAY))))
            .collect();
        let report = || format!("expected {expected:?}, saw (type, code) {seen:?} and {error:?}");
        agrees.then_some(()).ok_or_else(report)
    }

    pub fn judge_stream(&mut self, key: StreamKey, expected: Verdict) -> Result<(), String> {
        let error = match self.ended(key) {
            Poll::Ready(end) => end.err(),
            Poll::Pending => None,
        };
        self.judge(expected, error)
    }

    /// Feeds `frames`, which start the peer's message on the next stream, and judges the result.
    pub fn judge_message(&mut self, frames: &[Frame], expected: Verdict) -> Result<(), String> {
        match self.head(frames) {
            Ok((key, _)) => self.judge_stream(key, expected),
            Err(error) => self.judge(expected, Some(error)),
        }
    }

    #[track_caller]
    pub fn assert_unharmed(&mut self) {
        self.judge(Tolerated, None).unwrap();
    }

    #[track_caller]
    pub fn assert_failed(&mut self, code: u32, words: &'static str) {
        self.judge(ConnectionError(code, words), None).unwrap();
    }
}

/// Checks each row on a new connection, with whole reads and with tiny ones, and reports all that fail.
#[track_caller]
pub fn check_rows<S: Role, Row: Debug>(
    connect: impl Fn() -> Peer<S>,
    rows: impl IntoIterator<Item = Row>,
    check: impl Fn(&mut Peer<S>, &Row) -> Result<(), String>,
) {
    let mut faults = Vec::new();
    for (index, row) in rows.into_iter().enumerate() {
        faults.extend([usize::MAX, 1, 7].into_iter().find_map(|read_size| {
            let mut peer = connect();
            peer.read_size = read_size;
            let fault = check(&mut peer, &row).err()?;
            let row = format!("{row:?}");
            Some(format!(
                "row {index}, reads of {read_size}: {fault}\n    {row:.160}"
            ))
        }));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Feeds each row's frames to a machine whose stream 1 is open, with both heads exchanged.
#[track_caller]
pub fn check_on_open_stream<S: Role>(rows: impl IntoIterator<Item = (Vec<Frame>, Verdict)>) {
    check_rows(Peer::<S>::new, rows, |peer, (frames, expected)| {
        let (key, _) = peer.stream();
        peer.feed(frames);
        peer.judge_stream(key, *expected)
    });
}

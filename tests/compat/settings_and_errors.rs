//! Every setting, the small value types, and what an error tells.

#![allow(warnings)]

use std::error::Error as _;
use std::io;
use std::time::Duration;

use sansmux::yamux::Session;
use sansmux::{
    Cause, Error, ErrorCode, ErrorKind, Machine, Origin, Streams, Time, Urgency, http2, yamux,
};

const SECOND: Duration = Duration::from_secs(1);

fn main() -> Result<(), Error> {
    yamux_settings()?;
    http2_settings()?;
    out_of_range();
    values()?;
    errors();
    Ok(())
}

fn yamux_settings() -> Result<(), Error> {
    let config: yamux::Config = yamux::Config::default()
        .max_own_streams(1_u32)
        .max_peer_streams(8_u32)
        .max_waiting_opens(1_u32)
        .max_owed_replies(16_u32)?
        .watermarks(1_usize, 1_usize)?
        .stream_window(300_000_u32, 400_000_u32)?
        .receive_budget(65_535_u32)?
        .keep_alive(SECOND, SECOND)?
        .no_keep_alive()
        .handshake_timeout(SECOND)?
        .stall_timeout(SECOND)?
        .accept_timeout(SECOND)?
        .linger(SECOND)?
        .close_timeout(SECOND)?
        .send_reset_codes(true);

    let mut session = Session::client(config);
    let (running, waiting) = (session.open()?, session.open()?);
    assert!(session.admitted(running)?.is_ready());
    assert!(session.admitted(waiting).is_pending());
    assert_eq!(session.open().unwrap_err().kind(), ErrorKind::LimitExceeded);
    Ok(())
}

fn http2_settings() -> Result<(), Error> {
    let config: http2::Config = http2::Config::default()
        .max_own_streams(1_u32)
        .max_peer_streams(8_u32)
        .max_waiting_opens(1_u32)
        .max_owed_replies(16_u32)?
        .watermarks(1_usize, 1_usize)?
        .stream_window(1_u32, 400_000_u32)?
        .receive_budget(65_535_u32)?
        .keep_alive(SECOND, SECOND)?
        .no_keep_alive()
        .handshake_timeout(SECOND)?
        .stall_timeout(SECOND)?
        .accept_timeout(SECOND)?
        .linger(SECOND)?
        .close_timeout(SECOND)?
        .header_table_size(0_u32)?
        .max_frame_size(16_384_u32)?
        .max_header_list_size(8_192_u32)?
        .extended_connect(true)
        .max_continuations(4_u32)
        .max_peer_resets(100_u32)
        .max_provoked_resets(100_u32)
        .max_empty_frames(100_u32);

    let mut session = http2::ClientSession::new(config);
    let get = http2::Headers::request("GET", "https", "example.com", "/");
    session.try_open(get.clone())?;
    assert_eq!(
        session.try_open(get).unwrap_err().kind(),
        ErrorKind::LimitExceeded
    );
    Ok(())
}

fn out_of_range() {
    let errors: [Error; 4] = [
        yamux::Config::default().watermarks(2, 1).unwrap_err(),
        yamux::Config::default().stream_window(1, 1).unwrap_err(),
        http2::Config::default().max_frame_size(16_383).unwrap_err(),
        Urgency::new(8).unwrap_err(),
    ];
    for error in errors {
        assert_eq!(
            (error.kind(), error.origin()),
            (ErrorKind::InvalidSetting, Origin::Local)
        );
    }
}

fn values() -> Result<(), Error> {
    const LATER: Time = Time::from_nanos(1_000_000_000_u64);
    const NANOS: u64 = LATER.as_nanos();
    const ELAPSED: Duration = LATER.duration_since(Time::ZERO);
    assert_eq!((NANOS, ELAPSED), (1_000_000_000, SECOND));
    assert_eq!(Time::ZERO + SECOND, LATER);
    assert_eq!(Time::ZERO.duration_since(LATER), Duration::ZERO);
    assert_eq!(LATER + Duration::MAX, Time::ZERO + Duration::MAX);

    const NUMBER: u32 = ErrorCode::new(7_u32).get();
    assert_eq!(NUMBER, 7);

    let urgencies: [Urgency; 3] = [Urgency::HIGHEST, Urgency::new(5_u8)?, Urgency::LOWEST];
    assert_eq!(urgencies.map(Urgency::level), [0_u8, 5, 7]);
    Ok(())
}

fn advice(error: &Error) -> &'static str {
    let (kind, origin): (ErrorKind, Origin) = (error.kind(), error.origin());
    match kind {
        ErrorKind::Reset | ErrorKind::Refused | ErrorKind::UnexpectedEnd => "open another stream",
        ErrorKind::Closed | ErrorKind::ConnectionLost | ErrorKind::CutOff => "dial again",
        ErrorKind::Misuse | ErrorKind::InvalidSetting => "fix the program",
        ErrorKind::Unsupported | ErrorKind::Protocol => "find another peer",
        ErrorKind::Transport
        | ErrorKind::LimitExceeded
        | ErrorKind::TimedOut
        | ErrorKind::Aborted => match origin {
            Origin::Local => "look here",
            Origin::Peer => "look at the peer",
            Origin::Transport => "look at the network",
            _ => "look around",
        },
        _ => "give up",
    }
}

fn errors() {
    let failure = |act: &dyn Fn(&mut Session)| -> Error {
        let mut session = Session::server(yamux::Config::default());
        act(&mut session);
        session.outcome().expect("ended").unwrap_err()
    };

    let aborted = failure(&|session| session.abort("enough"));
    assert_eq!(advice(&aborted), "look here");
    let code: Option<ErrorCode> = aborted.code();
    assert_eq!(code, None);

    let broken = failure(&|session| session.read_failed(Cause::from(io::Error::other("cable"))));
    assert_eq!(advice(&broken), "look at the network");
    let source = broken
        .source()
        .and_then(|source| source.downcast_ref::<io::Error>());
    assert_eq!(
        source.expect("the transport's own error").to_string(),
        "cable"
    );
    let wrapped = failure(&|session| session.read_failed(Cause::new(std::fmt::Error)));
    assert!(wrapped.source().expect("a source").is::<std::fmt::Error>());

    let mut closing = Session::client(yamux::Config::default());
    closing.close(SECOND);
    let closed = closing.open().unwrap_err();
    let is_retry_safe: bool = closed.is_retry_safe();
    assert!(is_retry_safe);

    let converted = io::Error::from(closed);
    let restored: Option<&Error> = converted.get_ref().and_then(|inner| inner.downcast_ref());
    assert_eq!(restored.map(advice), Some("dial again"));
}

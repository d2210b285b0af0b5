//! The statuses that stand for failures of the transport.

use std::string::{String, ToString};

use http::{HeaderMap, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use crate::error::{Error, ErrorKind, Origin, chain};
use crate::handles::http::task::BoxError;
use crate::http2::code::{CANCEL, ENHANCE_YOUR_CALM, INADEQUATE_SECURITY, REFUSED_STREAM};

/// What `grpc-message` escapes. A space need not be, but no field may start or end with one.
const ESCAPED: &AsciiSet = &CONTROLS.add(b'%').add(b' ');

#[derive(Clone, Copy)]
pub(super) enum Code {
    Cancelled = 1,
    DeadlineExceeded = 4,
    PermissionDenied = 7,
    ResourceExhausted = 8,
    Internal = 13,
    Unavailable = 14,
}

pub(super) struct Status {
    pub(super) code: Code,
    pub(super) message: String,
}

impl Status {
    /// Gives an error back that is not about the call's stream, since it may hold a status of the gRPC library.
    pub(super) fn of_error(error: BoxError) -> Result<Self, BoxError> {
        let ours = chain(&*error).find_map(|it| it.downcast_ref::<Error>());
        let status = ours.and_then(|ours| {
            Some(Self {
                code: code_for(ours)?,
                message: ours.to_string(),
            })
        });
        status.ok_or(error)
    }

    pub(super) fn into_fields(self) -> HeaderMap {
        let mut fields = HeaderMap::new();
        fields.insert("grpc-status", (self.code as u16).into());
        let message = utf8_percent_encode(&self.message, ESCAPED).to_string();
        if let Ok(message) = HeaderValue::try_from(message) {
            fields.insert("grpc-message", message);
        }
        fields
    }
}

fn code_for(error: &Error) -> Option<Code> {
    let has_cause = std::error::Error::source(error).is_some();
    Some(match (error.kind(), error.code()) {
        (ErrorKind::Reset, _) if error.origin() == Origin::Local && has_cause => return None,
        (ErrorKind::Reset, Some(REFUSED_STREAM)) => Code::Unavailable,
        (ErrorKind::Reset, Some(CANCEL)) => Code::Cancelled,
        (ErrorKind::Reset, Some(ENHANCE_YOUR_CALM)) => Code::ResourceExhausted,
        (ErrorKind::Reset, Some(INADEQUATE_SECURITY)) => Code::PermissionDenied,
        (ErrorKind::Reset | ErrorKind::Misuse, _) => Code::Internal,
        _ if error.is_retry_safe() => Code::Unavailable,
        (ErrorKind::LimitExceeded, _) => Code::ResourceExhausted,
        (ErrorKind::Protocol, _) => Code::Internal,
        _ => Code::Unavailable,
    })
}

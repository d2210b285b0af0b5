//! The rules for header lists (RFC 9113, 8), the same for what is sent and what is received.

use alloc::string::String;

use super::characters::{AUTHORITY, PATH, SCHEME, is_all, is_token, is_valid_name, is_valid_value};
use super::headers::{Field, Headers, Packed, parse_status};
use super::priority::Priority;
use super::violation::protocol_error;
use crate::error::{Error, ErrorKind};
use crate::misbehaviour::Misbehaviour;

/// The methods that change what a stream may carry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Method {
    #[default]
    Other,
    Head,
    Connect,
}

#[derive(Debug)]
pub(super) struct Request {
    pub(super) method: Method,
    /// It has a `:protocol` (RFC 8441).
    pub(super) extended: bool,
    pub(super) content_length: Option<u64>,
    pub(super) priority: Option<Priority>,
}

#[derive(Debug)]
pub(super) struct Response {
    pub(super) status: u16,
    pub(super) content_length: Option<u64>,
}

/// A broken rule. It may name a field, but never holds a value.
#[derive(Debug, thiserror::Error)]
#[error("malformed message: {0}")]
pub(super) struct Malformed(String);

impl Malformed {
    #[cold]
    pub(super) fn new(rule: &str) -> Self {
        Self(rule.into())
    }

    #[cold]
    fn field(field: Field<'_>, rule: &str) -> Self {
        const SHOWN: usize = 64;
        let name = field.name[..field.name.len().min(SHOWN)].escape_ascii();
        Self(alloc::format!("the field \"{name}\" {rule}"))
    }

    pub(super) fn by_peer(self) -> Error {
        protocol_error(Misbehaviour::MalformedMessage, self)
    }

    pub(super) fn by_caller(self) -> Error {
        Error::local(ErrorKind::Misuse, alloc::format!("{self}"))
    }
}

type Pseudo<'a, const N: usize> = [Option<&'a [u8]>; N];

/// What the regular fields of a list say.
#[derive(Default)]
struct Regular<'a> {
    content_length: Option<u64>,
    host: Option<&'a [u8]>,
    priority: Option<Priority>,
}

pub(super) fn check_request(headers: &Headers) -> Result<Request, Malformed> {
    let names = [":method", ":scheme", ":authority", ":path", ":protocol"];
    let ([method, scheme, authority, path, protocol], regular) = check_fields(headers, names)?;
    let method = method.filter(|method| is_token(method));
    let method =
        method.ok_or_else(|| Malformed::new(":method is missing or invalid (RFC 9113, 8.3.1)"))?;
    let kind = match method {
        b"HEAD" => Method::Head,
        b"CONNECT" => Method::Connect,
        _ => Method::Other,
    };
    if kind == Method::Connect && protocol.is_none() {
        let is_plain = scheme.is_none() && path.is_none() && authority.is_some();
        require(
            is_plain,
            "CONNECT has :authority, and no :scheme or :path (RFC 9113, 8.5)",
        )?;
    } else {
        check_target(method, scheme, path)?;
    }
    require(
        protocol.is_none_or(|protocol| kind == Method::Connect && is_token(protocol)),
        ":protocol is a token, and only CONNECT has it (RFC 8441, 4)",
    )?;
    for authority in [authority, regular.host].into_iter().flatten() {
        require(
            !authority.is_empty() && is_all(AUTHORITY, authority),
            ":authority or host is not a host and a port (RFC 9113, 8.3.1)",
        )?;
    }
    if let (Some(authority), Some(host)) = (authority, regular.host) {
        let default_port: &[u8] = if scheme == Some(b"http") {
            b":80"
        } else {
            b":443"
        };
        let [authority, host] =
            [authority, host].map(|a| a.strip_suffix(default_port).unwrap_or(a));
        let agree = authority.eq_ignore_ascii_case(host);
        require(agree, "host disagrees with :authority (RFC 9113, 8.3.1)")?;
    }
    Ok(Request {
        method: kind,
        extended: protocol.is_some(),
        content_length: regular.content_length.filter(|_| kind != Method::Connect),
        priority: regular.priority,
    })
}

pub(super) fn check_response(headers: &Headers) -> Result<Response, Malformed> {
    let ([status], regular) = check_fields(headers, [":status"])?;
    let status = status.and_then(parse_status);
    let status =
        status.ok_or_else(|| Malformed::new(":status is missing or invalid (RFC 9113, 8.3.2)"))?;
    require(status != 101, "HTTP/2 has no status 101 (RFC 9113, 8.6)")?;
    Ok(Response {
        status,
        content_length: regular.content_length,
    })
}

pub(super) fn check_trailers(headers: &Headers) -> Result<(), Malformed> {
    check_fields(headers, []).map(|_| ())
}

pub(super) fn require(holds: bool, rule: &str) -> Result<(), Malformed> {
    if holds {
        Ok(())
    } else {
        Err(Malformed::new(rule))
    }
}

impl Response {
    pub(super) fn is_interim(&self) -> bool {
        self.status < 200
    }

    pub(super) fn opens_tunnel(&self, method: Method) -> bool {
        method == Method::Connect && self.status / 100 == 2
    }

    /// Such a response has no content, whatever length it states (RFC 9110, 6.4.1).
    pub(super) fn is_bodiless(&self, method: Method) -> bool {
        !self.opens_tunnel(method) && (method == Method::Head || matches!(self.status, 204 | 304))
    }

    pub(super) fn body_length(&self, method: Method) -> Option<u64> {
        if self.is_bodiless(method) {
            return Some(0);
        }
        self.content_length.filter(|_| !self.opens_tunnel(method))
    }
}

fn check_target(
    method: &[u8],
    scheme: Option<&[u8]>,
    path: Option<&[u8]>,
) -> Result<(), Malformed> {
    require(
        scheme.is_some_and(|s| s.first().is_some_and(u8::is_ascii_alphabetic) && is_all(SCHEME, s)),
        ":scheme is missing or invalid (RFC 9113, 8.3.1)",
    )?;
    let is_web = |scheme: &[u8]| {
        scheme.eq_ignore_ascii_case(b"http") || scheme.eq_ignore_ascii_case(b"https")
    };
    let is_valid = |path: &[u8]| {
        let is_rooted = path.starts_with(b"/") || (path == b"*" && method == b"OPTIONS");
        (is_rooted || !scheme.is_some_and(is_web)) && is_all(PATH, path)
    };
    require(
        path.is_some_and(is_valid),
        ":path is missing, empty or invalid (RFC 9113, 8.3.1)",
    )
}

/// Checks each field, and picks out the values of the pseudo-fields that this kind of list may have.
#[inline]
fn check_fields<'a, const N: usize>(
    headers: &'a Headers,
    pseudo_names: [&str; N],
) -> Result<(Pseudo<'a, N>, Regular<'a>), Malformed> {
    let (mut pseudo, mut regular, mut past_pseudo) = ([None; N], Regular::default(), false);
    for Packed { field, entry, .. } in headers.packed() {
        let is_checked = entry.is_some();
        let broken = |rule| Err(Malformed::field(field, rule));
        if !is_checked && !is_valid_value(field.value) {
            return broken(
                "has a control character in its value, or white space around it (RFC 9113, 8.2.1)",
            );
        }
        if !field.name.starts_with(b":") {
            past_pseudo = true;
            regular
                .take(field, is_checked)
                .map_err(|rule| Malformed::field(field, rule))?;
            continue;
        }
        let Some(index) = pseudo_names
            .iter()
            .position(|name| name.as_bytes() == field.name)
        else {
            return broken("is not a pseudo-field of this kind of message (RFC 9113, 8.3)");
        };
        if past_pseudo {
            return broken("is a pseudo-field that follows a regular one (RFC 9113, 8.3)");
        }
        if pseudo[index].replace(field.value).is_some() {
            return broken("is a repeated pseudo-field (RFC 9113, 8.3)");
        }
    }
    Ok((pseudo, regular))
}

impl<'a> Regular<'a> {
    #[inline(always)]
    fn take(
        &mut self,
        Field { name, value, .. }: Field<'a>,
        is_checked: bool,
    ) -> Result<(), &'static str> {
        match name {
            b"connection" | b"proxy-connection" | b"keep-alive" | b"transfer-encoding"
            | b"upgrade" => {
                return Err("is connection-specific (RFC 9113, 8.2.2)");
            }
            b"te" if !value.eq_ignore_ascii_case(b"trailers") => {
                return Err("can only have the value \"trailers\" (RFC 9113, 8.2.2)");
            }
            b"content-length" => {
                let length = parse_length(value).ok_or("is not a number (RFC 9110, 8.6)")?;
                if *self.content_length.get_or_insert(length) != length {
                    return Err("is repeated with another value (RFC 9110, 8.6)");
                }
            }
            b"host" if *self.host.get_or_insert(value) != value => {
                return Err("is repeated with another value (RFC 9110, 7.2)");
            }
            b"priority" => {
                self.priority = Some(self.priority.unwrap_or_default().updated_by(value))
            }
            _ if !is_checked && !is_valid_name(name) => {
                return Err("has a name that is not a lower-case token (RFC 9113, 8.2.1)");
            }
            _ => {}
        }
        Ok(())
    }
}

fn parse_length(value: &[u8]) -> Option<u64> {
    value.first()?;
    value.iter().try_fold(0u64, |length, digit| {
        let digit = char::from(*digit).to_digit(10)?;
        length.checked_mul(10)?.checked_add(digit.into())
    })
}

//! From the types of the `http` crate to header lists.

use http::header::{CONNECTION, HOST, TE};
use http::uri::PathAndQuery;
use http::{HeaderMap, HeaderValue, Method, Request, Response};

use super::Protocol;
use super::date::push_date;
use crate::error::Error;
use crate::http2::{Field, Headers};

/// What is done to the fields of a message.
#[derive(Clone, Copy)]
pub(super) enum Form {
    /// Nothing, so that a malformed one is an error.
    Verbatim,
    /// They come from a tower service, and may be written for HTTP/1. Connection-specific ones are left out (RFC 9113,
    /// 8.2.2), since forwarding them would allow request smuggling through an HTTP/1 hop. Values are trimmed.
    Adapted {
        /// The `content-length` to add if there is none.
        length: Option<u64>,
        adds_date: bool,
    },
}

pub(super) fn from_request<B>(request: &Request<B>, form: Form) -> Result<Headers, Error> {
    let uri = request.uri();
    let protocol = request.extensions().get::<Protocol>();
    let authority = match uri.authority() {
        Some(authority) => Some(authority.as_str().as_bytes()),
        None => request.headers().get(HOST).map(|host| form.value(host)),
    };
    let authority = authority
        .ok_or_else(|| Error::misuse("a request needs an authority in its URI, or a host field"))?;
    let mut head = Headers::new().with(":method", request.method().as_str());
    if request.method() == Method::CONNECT && protocol.is_none() {
        head.push(":authority", authority);
    } else {
        head.push(":scheme", uri.scheme_str().unwrap_or("http"));
        head.push(":authority", authority);
        match uri.path_and_query().map_or("/", PathAndQuery::as_str) {
            query if query.starts_with('?') => head.push(":path", ["/", query].concat()),
            path => head.push(":path", path),
        }
    }
    if let Some(protocol) = protocol {
        head.push(":protocol", protocol.as_str());
    }
    // Many nginx releases answer 400 to a host field beside :authority.
    let is_wanted =
        |it: &Field<'_>| it.name != b"host" || !it.value.eq_ignore_ascii_case(authority);
    push_fields(&mut head, request.headers(), form, is_wanted);
    Ok(head)
}

/// `head` is empty.
#[inline]
pub(super) fn from_response<B>(mut head: Headers, response: &Response<B>, form: Form) -> Headers {
    head.push_status(response.status().as_u16());
    push_fields(&mut head, response.headers(), form, |_| true);
    head
}

pub(super) fn from_trailers(fields: &HeaderMap) -> Headers {
    let mut trailers = Headers::new();
    push_fields(&mut trailers, fields, Form::Verbatim, |_| true);
    trailers
}

/// Surrounding whitespace is not part of a value (RFC 9110, 5.5). HTTP/2 forbids it (RFC 9113, 8.2.1).
pub(super) fn trim_values(fields: &mut HeaderMap) {
    for value in fields.values_mut() {
        let trimmed = value.as_bytes().trim_ascii();
        if trimmed.len() < value.len()
            && let Ok(mut trimmed) = HeaderValue::from_bytes(trimmed)
        {
            trimmed.set_sensitive(value.is_sensitive());
            *value = trimmed;
        }
    }
}

impl Form {
    /// The only ASCII white space that a `HeaderValue` can hold is space and tab.
    #[inline]
    fn value(self, value: &HeaderValue) -> &[u8] {
        match self {
            Self::Verbatim => value.as_bytes(),
            Self::Adapted { .. } => value.as_bytes().trim_ascii(),
        }
    }
}

#[inline]
fn push_fields(
    list: &mut Headers,
    fields: &HeaderMap,
    form: Form,
    is_wanted: impl Fn(&Field<'_>) -> bool,
) {
    let (is_adapted, mut length, mut adds_date) = match form {
        Form::Verbatim => (false, None, false),
        Form::Adapted { length, adds_date } => (true, length, adds_date),
    };
    let has_connection = is_adapted && fields.keys().any(|name| name == CONNECTION);
    for (name, value) in fields {
        let name = name.as_str();
        match name {
            "connection" | "keep-alive" | "proxy-connection" | "transfer-encoding" | "upgrade"
                if is_adapted =>
            {
                continue;
            }
            "te" if is_adapted && !has_only_trailers(fields) => continue,
            "te" => {}
            _ if has_connection && is_listed(name, fields) => continue,
            "content-length" => length = None,
            "date" => adds_date = false,
            _ => {}
        }
        let field = Field {
            name: name.as_bytes(),
            value: form.value(value),
            sensitive: value.is_sensitive(),
        };
        if is_wanted(&field) {
            list.push_copy(field.name, field.value, field.sensitive);
        }
    }
    if let Some(length) = length {
        list.push("content-length", itoa::Buffer::new().format(length));
    }
    if adds_date {
        push_date(list);
    }
}

fn has_only_trailers(fields: &HeaderMap) -> bool {
    let mut values = fields.get_all(TE).iter();
    values.all(|value| value.as_bytes().trim_ascii() == b"trailers")
}

/// Whether a `connection` field names this one.
#[cold]
fn is_listed(name: &str, fields: &HeaderMap) -> bool {
    let lists = fields.get_all(CONNECTION).iter();
    let mut listed = lists.flat_map(|list| list.as_bytes().split(|byte| *byte == b','));
    listed.any(|listed| listed.trim_ascii().eq_ignore_ascii_case(name.as_bytes()))
}

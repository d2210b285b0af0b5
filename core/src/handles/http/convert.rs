//! Conversions between field lists and the types of the `http` crate.

use std::boxed::Box;
use std::fmt::Display;
use std::vec::Vec;

use bytes::Bytes;
use http::header::{COOKIE, HOST};
use http::uri::{self, Authority, PathAndQuery, Scheme};
use http::{
    HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri, Version,
};

use crate::error::Error;
use crate::http2::{Field, Headers, SharedHeaders, Text, code};
use crate::misbehaviour::Misbehaviour;

/// The `:protocol` of an extended CONNECT (RFC 8441), as an extension of its request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Protocol(Box<str>);

impl Protocol {
    /// The protocol with this name, such as `websocket`.
    pub fn new(name: &str) -> Self {
        Self(name.into())
    }

    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

pub(super) fn from_request(request: &Request<()>) -> Result<Headers, Error> {
    let uri = request.uri();
    let protocol = request.extensions().get::<Protocol>();
    let host = request.headers().get(HOST).map(HeaderValue::as_bytes);
    let authority = uri
        .authority()
        .map(|authority| authority.as_str().as_bytes())
        .or(host)
        .ok_or_else(|| Error::misuse("a request needs an authority in its URI, or a host field"))?;
    let mut headers = Headers::new().with(":method", request.method().as_str());
    if request.method() == Method::CONNECT && protocol.is_none() {
        headers.push(":authority", authority);
    } else {
        headers.push(":scheme", uri.scheme_str().unwrap_or("http"));
        headers.push(":authority", authority);
        match uri.path_and_query().map_or("/", PathAndQuery::as_str) {
            query if query.starts_with('?') => headers.push(":path", ["/", query].concat()),
            path => headers.push(":path", path),
        }
    }
    if let Some(protocol) = protocol {
        headers.push(":protocol", protocol.as_str());
    }
    // Many nginx releases answer 400 to a host field beside :authority.
    let fields = request
        .headers()
        .iter()
        .filter(|(name, value)| *name != HOST || !value.as_bytes().eq_ignore_ascii_case(authority));
    Ok(with_fields(headers, fields))
}

pub(super) fn from_response(response: &Response<()>) -> Headers {
    with_fields(
        Headers::response(response.status().as_u16()),
        response.headers(),
    )
}

pub(super) fn with_fields<'a>(
    mut headers: Headers,
    fields: impl IntoIterator<Item = (&'a HeaderName, &'a HeaderValue)>,
) -> Headers {
    for (name, value) in fields {
        if value.is_sensitive() {
            headers.push_sensitive(name, value);
        } else {
            headers.push(name, value);
        }
    }
    headers
}

pub(super) fn to_request(headers: Headers) -> Result<Request<()>, Error> {
    let headers = SharedHeaders::new(headers);
    let mut request = Request::new(());
    let mut target = uri::Parts::default();
    let mut host = None;
    for (Field { name, value, .. }, text) in headers.iter().take_while(|(it, _)| is_pseudo(it)) {
        match name {
            b":method" => {
                *request.method_mut() = Method::from_bytes(value).map_err(unrepresentable)?
            }
            b":scheme" => target.scheme = Some(Scheme::try_from(value).map_err(unrepresentable)?),
            b":authority" => match Authority::from_maybe_shared(headers.share(text)) {
                Ok(authority) => target.authority = Some(authority),
                Err(_) if is_name_and_port(value) => host = Some(headers.share(text)),
                Err(error) => return Err(unrepresentable(error)),
            },
            b":path" => {
                target.path_and_query = Some(
                    PathAndQuery::from_maybe_shared(headers.share(text))
                        .map_err(unrepresentable)?,
                )
            }
            _ => {
                let protocol = Protocol::new(str::from_utf8(value).map_err(unrepresentable)?);
                request.extensions_mut().insert(protocol);
            }
        }
    }
    // A `Uri` cannot have a scheme and no authority.
    target.scheme = target.scheme.filter(|_| target.authority.is_some());
    *request.uri_mut() = Uri::from_parts(target).map_err(unrepresentable)?;
    *request.version_mut() = Version::HTTP_2;
    *request.headers_mut() = to_map(&headers)?;
    if let Some(host) = host {
        let host = HeaderValue::from_maybe_shared(host).map_err(unrepresentable)?;
        let fields = request.headers_mut();
        fields.try_insert(HOST, host).map_err(unrepresentable)?;
    }
    Ok(request)
}

/// Whether this is `reg-name [ ":" port ]` (RFC 3986, 3.2.2). Such a name may have percent-encoded bytes,
/// as gRPC's name for a Unix socket does, and an [`Authority`] cannot hold those.
fn is_name_and_port(mut authority: &[u8]) -> bool {
    loop {
        authority = match authority {
            [] => return true,
            [b':', port @ ..] => return port.iter().all(u8::is_ascii_digit),
            [b'%', high, low, rest @ ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                rest
            }
            [byte, rest @ ..]
                if byte.is_ascii_alphanumeric() || b"-._~!$&'()*+,;=".contains(byte) =>
            {
                rest
            }
            _ => return false,
        };
    }
}

pub(super) fn to_response(headers: Headers) -> Result<Response<()>, Error> {
    let mut response = Response::new(());
    *response.status_mut() =
        StatusCode::from_u16(headers.status().unwrap_or(0)).map_err(unrepresentable)?;
    *response.version_mut() = Version::HTTP_2;
    *response.headers_mut() = to_fields(headers)?;
    Ok(response)
}

pub(super) fn to_fields(headers: Headers) -> Result<HeaderMap, Error> {
    if headers.iter().all(|field| is_pseudo(&field)) {
        return Ok(HeaderMap::new());
    }
    to_map(&SharedHeaders::new(headers))
}

/// Converts the regular fields. Cookie fields are joined into one, as RFC 9113, 8.2.3 requires
/// before they reach a generic HTTP application, unless that would multiply an entry of the compression table.
fn to_map(headers: &SharedHeaders) -> Result<HeaderMap, Error> {
    let regular = headers.iter().skip_while(|(field, _)| is_pseudo(field));
    let mut previous: &[u8] = &[];
    let names = regular
        .clone()
        .filter(|(field, _)| std::mem::replace(&mut previous, field.name) != field.name)
        .count();
    if names == 0 {
        return Ok(HeaderMap::new());
    }
    let mut map = HeaderMap::try_with_capacity(names.min(64)).map_err(unrepresentable)?;
    let mut append = |name, value: Bytes, sensitive| {
        let mut value = HeaderValue::from_maybe_shared(value).map_err(unrepresentable)?;
        value.set_sensitive(sensitive);
        map.try_append::<HeaderName>(name, value)
            .map_err(unrepresentable)
    };
    let mut crumbs = Vec::new();
    let mut has_secret_cookie = false;
    for (field, value) in regular {
        if field.name == b"cookie" {
            crumbs.push(value);
            has_secret_cookie |= field.sensitive;
        } else {
            append(
                HeaderName::from_bytes(field.name).map_err(unrepresentable)?,
                headers.share(value),
                field.sensitive,
            )?;
        }
    }
    if crumbs.len() <= 1 || repeats_a_shared_crumb(&crumbs) {
        for crumb in crumbs {
            append(COOKIE, headers.share(crumb), has_secret_cookie)?;
        }
    } else {
        // An empty last crumb would leave trailing whitespace, which RFC 9113, 8.2.1 forbids.
        let crumbs = crumbs.into_iter().map(Text::as_slice);
        let crumbs: Vec<_> = crumbs.filter(|crumb| !crumb.is_empty()).collect();
        append(COOKIE, crumbs.join(&b"; "[..]).into(), has_secret_cookie)?;
    }
    Ok(map)
}

/// Whether a join would copy over 1 KiB that the peer has sent only once. Browsers do repeat a cookie that is set
/// for two paths.
fn repeats_a_shared_crumb(crumbs: &[Text<'_>]) -> bool {
    let shared = crumbs.iter().filter(|it| matches!(it, Text::Shared(_)));
    let mut places: Vec<_> = shared.map(|it| (it.as_ptr(), it.len())).collect();
    places.sort_unstable();
    let repeats = places.windows(2).filter(|pair| pair[0] == pair[1]);
    repeats.map(|pair| pair[0].1).sum::<usize>() > 1024
}

fn is_pseudo(field: &Field<'_>) -> bool {
    field.name.starts_with(b":")
}

#[cold]
fn unrepresentable(cause: impl Display) -> Error {
    let reason =
        std::format!("the peer's message does not fit the types of the http crate: {cause}");
    Error::blaming(Misbehaviour::MalformedMessage, reason).with_code(Some(code::PROTOCOL_ERROR))
}

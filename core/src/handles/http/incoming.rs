//! From header lists to the types of the `http` crate.

use std::fmt::Display;
use std::vec::Vec;

use bytes::Bytes;
use http::header::{COOKIE, HOST};
use http::uri::{self, Authority, PathAndQuery, Scheme};
use http::{
    HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode, Uri, Version,
};
use smallvec::SmallVec;

use super::Protocol;
use crate::error::Error;
use crate::http2::{Headers, Packed, Parsed, ParsedEntries, Text, code};
use crate::misbehaviour::Misbehaviour;

/// A map starts with room for no more names, since a peer can repeat one for a byte each time.
const MAX_NAMES_AHEAD: usize = 24;

/// A browser sends each cookie as a field, and few sites set more.
const USUAL_CRUMBS: usize = 16;

/// Fills in a new request, and says whether it has `expect: 100-continue`.
#[inline]
pub(super) fn to_request<B>(
    head: &Headers,
    known: &mut ParsedEntries,
    request: &mut Request<B>,
) -> Result<bool, Error> {
    let mut fields = head.packed();
    let mut target = uri::Parts::default();
    let mut host = None;
    while let Some(packed) = take_pseudo(&mut fields) {
        let value = packed.field.value;
        match (known.get(&packed), packed.field.name) {
            (Some(Parsed::Authority(authority)), _) => target.authority = Some(authority.clone()),
            (Some(Parsed::Path(path)), _) => target.path_and_query = Some(path.clone()),
            (_, b":method") => {
                *request.method_mut() = Method::from_bytes(value).map_err(unrepresentable)?
            }
            (_, b":scheme") => {
                target.scheme = Some(Scheme::try_from(value).map_err(unrepresentable)?)
            }
            (_, b":authority") => match Authority::from_maybe_shared(owned(packed.value)) {
                Ok(authority) => {
                    known.keep(&packed, || Parsed::Authority(authority.clone()));
                    target.authority = Some(authority);
                }
                Err(_) if is_name_and_port(value) => host = Some(owned(packed.value)),
                Err(error) => return Err(unrepresentable(error)),
            },
            (_, b":path") => {
                let path = PathAndQuery::from_maybe_shared(owned(packed.value))
                    .map_err(unrepresentable)?;
                known.keep(&packed, || Parsed::Path(path.clone()));
                target.path_and_query = Some(path);
            }
            _ => {
                let protocol = Protocol::new(str::from_utf8(value).map_err(unrepresentable)?);
                request.extensions_mut().insert(protocol);
            }
        }
    }
    // A `Uri` cannot have a scheme and no authority.
    if target.authority.is_none() {
        target.scheme = None;
    }
    *request.uri_mut() = Uri::from_parts(target).map_err(unrepresentable)?;
    *request.version_mut() = Version::HTTP_2;
    let expects_continue = fill_map(fields, known, request.headers_mut())?;
    if let Some(host) = host {
        let host = HeaderValue::from_maybe_shared(host).map_err(unrepresentable)?;
        let fields = request.headers_mut();
        fields.try_insert(HOST, host).map_err(unrepresentable)?;
    }
    Ok(expects_continue)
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

pub(super) fn to_response(
    head: &Headers,
    known: &mut ParsedEntries,
) -> Result<Response<()>, Error> {
    let mut response = Response::new(());
    *response.status_mut() =
        StatusCode::from_u16(head.status().unwrap_or(0)).map_err(unrepresentable)?;
    *response.version_mut() = Version::HTTP_2;
    let mut fields = head.packed();
    take_pseudo(&mut fields);
    fill_map(fields, known, response.headers_mut())?;
    Ok(response)
}

pub(super) fn to_trailers(trailers: &Headers) -> Result<HeaderMap, Error> {
    let mut map = HeaderMap::new();
    fill_map(trailers.packed(), &mut ParsedEntries::default(), &mut map)?;
    Ok(map)
}

#[inline(always)]
fn take_pseudo<'a>(fields: &mut (impl Iterator<Item = Packed<'a>> + Clone)) -> Option<Packed<'a>> {
    let mut rest = fields.clone();
    let packed = rest.next().filter(|it| it.field.name.starts_with(b":"))?;
    *fields = rest;
    Some(packed)
}

/// Converts the regular fields, and says whether one is `expect: 100-continue`.
fn fill_map<'a>(
    fields: impl Iterator<Item = Packed<'a>> + Clone,
    known: &mut ParsedEntries,
    map: &mut HeaderMap,
) -> Result<bool, Error> {
    let mut previous: &[u8] = &[];
    let is_new = |it: &Packed<'a>| std::mem::replace(&mut previous, it.field.name) != it.field.name;
    let names = fields.clone().filter(is_new).take(MAX_NAMES_AHEAD).count();
    if names == 0 {
        return Ok(false);
    }
    *map = HeaderMap::try_with_capacity(names).map_err(unrepresentable)?;
    let mut crumbs = SmallVec::<[Packed<'a>; USUAL_CRUMBS]>::new();
    let mut expects_continue = false;
    for packed in fields {
        match packed.field.name {
            b"cookie" => {
                crumbs.push(packed);
                continue;
            }
            b"expect" => expects_continue |= lists_continue(packed.field.value),
            _ => {}
        }
        append(&packed, packed.field.sensitive, known, map)?;
    }
    append_cookies(&crumbs, known, map)?;
    Ok(expects_continue)
}

#[inline(always)]
fn append(
    packed: &Packed<'_>,
    sensitive: bool,
    known: &mut ParsedEntries,
    map: &mut HeaderMap,
) -> Result<(), Error> {
    let (name, mut value) = match known.get(packed) {
        Some(Parsed::Field(name, value)) => (name.clone(), value.clone()),
        _ => parse_field(packed, known)?,
    };
    if sensitive {
        value.set_sensitive(true);
    }
    map.try_append(name, value).map_err(unrepresentable)?;
    Ok(())
}

fn parse_field(
    packed: &Packed<'_>,
    known: &mut ParsedEntries,
) -> Result<(HeaderName, HeaderValue), Error> {
    let name = parse_name(packed.field.name)?;
    let value = HeaderValue::from_maybe_shared(owned(packed.value)).map_err(unrepresentable)?;
    known.keep(packed, || Parsed::Field(name.clone(), value.clone()));
    Ok((name, value))
}

/// The `http` crate allocates the names that it does not know. These are the ones that browsers, proxies and gRPC send.
fn parse_name(name: &[u8]) -> Result<HeaderName, Error> {
    macro_rules! common {
        ($($known:literal)*) => {$(
            if name == $known.as_bytes() {
                return Ok(const { HeaderName::from_static($known) });
            }
        )*};
    }
    common! {
        "grpc-accept-encoding" "grpc-encoding" "grpc-message" "grpc-status" "grpc-timeout" "priority"
        "sec-ch-ua" "sec-ch-ua-mobile" "sec-ch-ua-platform" "sec-fetch-dest" "sec-fetch-mode" "sec-fetch-site"
        "sec-fetch-user" "traceparent" "x-forwarded-for" "x-forwarded-host" "x-forwarded-proto" "x-request-id"
    }
    HeaderName::from_bytes(name).map_err(unrepresentable)
}

/// Cookie fields are joined into one, as RFC 9113, 8.2.3 requires before they reach a generic HTTP application,
/// unless that would multiply an entry of the compression table.
#[inline]
fn append_cookies(
    crumbs: &[Packed<'_>],
    known: &mut ParsedEntries,
    map: &mut HeaderMap,
) -> Result<(), Error> {
    let is_secret = crumbs.iter().any(|it| it.field.sensitive);
    if crumbs.len() <= 1 || repeats_a_shared_crumb(crumbs) {
        return crumbs
            .iter()
            .try_for_each(|it| append(it, is_secret, known, map));
    }
    // An empty last crumb would leave trailing whitespace, which RFC 9113, 8.2.1 forbids.
    let values = crumbs
        .iter()
        .map(|it| it.field.value)
        .filter(|it| !it.is_empty());
    let joined: Vec<u8> = SmallVec::<[_; USUAL_CRUMBS]>::from_iter(values).join(&b"; "[..]);
    let mut value = HeaderValue::from_maybe_shared(Bytes::from(joined)).map_err(unrepresentable)?;
    value.set_sensitive(is_secret);
    map.try_append(COOKIE, value).map_err(unrepresentable)?;
    Ok(())
}

/// Whether a join would copy over 1 KiB that the peer has sent only once. Browsers do repeat a cookie that is set
/// for two paths.
fn repeats_a_shared_crumb(crumbs: &[Packed<'_>]) -> bool {
    let shared = crumbs
        .iter()
        .filter(|it| matches!(it.value, Text::Shared(_)));
    let places = shared.map(|it| (it.value.as_ptr(), it.value.len()));
    let mut places = SmallVec::<[_; USUAL_CRUMBS]>::from_iter(places);
    places.sort_unstable();
    let repeats = places.windows(2).filter(|pair| pair[0] == pair[1]);
    repeats.map(|pair| pair[0].1).sum::<usize>() > 1024
}

#[cold]
fn lists_continue(list: &[u8]) -> bool {
    let mut members = list.split(|byte| *byte == b',');
    members.any(|member| member.trim_ascii().eq_ignore_ascii_case(b"100-continue"))
}

#[inline]
fn owned(text: Text<'_>) -> Bytes {
    match text {
        Text::Borrowed(bytes) => Bytes::copy_from_slice(bytes),
        Text::Shared(bytes) => bytes.clone(),
    }
}

#[cold]
fn unrepresentable(cause: impl Display) -> Error {
    let reason =
        std::format!("the peer's message does not fit the types of the http crate: {cause}");
    Error::blaming(Misbehaviour::MalformedMessage, reason).with_code(Some(code::PROTOCOL_ERROR))
}

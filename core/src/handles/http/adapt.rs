//! Adapts header fields from tower services, which may be written for HTTP/1, to HTTP/2.

use std::vec::Vec;

use http::header::{CONNECTION, CONTENT_LENGTH, TE};
use http::{HeaderMap, HeaderValue};

/// Removes connection-specific fields (RFC 9113, 8.2.2), and adds `content-length` if `length` is
/// known. Forwarding such fields would allow request smuggling through an HTTP/1 hop.
pub(super) fn adapt_fields(fields: &mut HeaderMap, length: Option<u64>) {
    trim_values(fields);
    let lists: Vec<_> = fields.get_all(CONNECTION).iter().cloned().collect();
    let listed = lists
        .iter()
        .filter_map(|list| list.to_str().ok())
        .flat_map(|list| list.split(',').map(str::trim))
        .filter(|name| !name.eq_ignore_ascii_case("te"));
    for name in listed.chain([
        "connection",
        "keep-alive",
        "proxy-connection",
        "transfer-encoding",
        "upgrade",
    ]) {
        fields.remove(name);
    }
    if fields.get_all(TE).iter().any(|value| value != "trailers") {
        fields.remove(TE);
    }
    if let (Some(length), Ok(entry)) = (length, fields.try_entry(CONTENT_LENGTH)) {
        entry.or_insert_with(|| length.into());
    }
}

/// Surrounding whitespace is not part of a value (RFC 9110, 5.5). HTTP/2 forbids it
/// (RFC 9113, 8.2.1).
pub(super) fn trim_values(fields: &mut HeaderMap) {
    for value in fields.values_mut() {
        // The only ASCII white space that a `HeaderValue` can hold is space and tab.
        let trimmed = value.as_bytes().trim_ascii();
        if trimmed.len() < value.len()
            && let Ok(mut trimmed) = HeaderValue::from_bytes(trimmed)
        {
            trimmed.set_sensitive(value.is_sensitive());
            *value = trimmed;
        }
    }
}

//! Header blocks given to a server, and to loona-hpack.
//!
//! Both have to agree on whether each block can be decoded and on its fields. The fields then go back
//! in a response, which loona-hpack has to decode to the same.

use std::task::Poll;

use arbitrary::Arbitrary;
use loona_hpack::Decoder;
use loona_hpack::decoder::{DecoderError, IntegerDecodingError};
use sansmux::http2::code::COMPRESSION_ERROR;
use sansmux::http2::{Config, Headers, ServerSession};
use sansmux::{Error, ErrorKind, Streams, Time};

use crate::drive::{drain, feed};
use crate::frames::{CONTINUATION, END_HEADERS, Frame, HEADERS, Http2Frame, SETTINGS, http2_frame};
use crate::subject::Subject;

const TABLE_SIZE: usize = 4096;

/// `:method: GET`, `:scheme: https` and `:path: /`, which make a request of the fields behind them.
const REQUEST: &[u8] = b"\x82\x87\x84";

type Fields = Vec<(Vec<u8>, Vec<u8>)>;

#[derive(Arbitrary, Debug)]
pub struct Blocks(Vec<Block>);

#[derive(Arbitrary, Debug)]
struct Block {
    /// The size of the table for responses, which is announced before the block.
    table_size: Option<u8>,
    /// Where a CONTINUATION frame takes over.
    cut: u8,
    /// The only place where a table size update is valid.
    start: Vec<u8>,
    fields: Vec<u8>,
}

impl Blocks {
    pub fn check(&self) {
        let mut server = ServerSession::new(Config::default());
        let greeting = [ServerSession::PREFACE, Http2Frame::GREETING].concat();
        feed(&mut server, Time::ZERO, &greeting, &[]);
        let (mut requests, mut responses) = (Decoder::new(), Decoder::new());
        requests.set_max_allowed_table_size(TABLE_SIZE);
        for (id, block) in (1..).step_by(2).zip(&self.0) {
            let bytes = [&block.start, REQUEST, &block.fields].concat();
            feed(&mut server, Time::ZERO, &block.frames(id, &bytes), &[]);
            let accepted = match server.accept() {
                Poll::Ready(result) => result,
                Poll::Pending => Ok(None),
            };
            match (accepted, requests.decode(&bytes)) {
                (Err(error), theirs) => return check_failure(&error, theirs.is_ok()),
                (Ok(_), Err(error)) => return check_leniency(error),
                (Ok(None), Ok(_)) => assert!(server.last_rejection().is_some()),
                (Ok(Some((key, request))), Ok(theirs)) => {
                    assert_eq!(fields(&request), theirs);
                    let response = echo(&request);
                    (server.respond(key, response.clone())).expect("the fields are valid");
                    let output = drain(&mut server, Time::ZERO);
                    let decoded = responses.decode(&header_block(&output, id));
                    assert_eq!(decoded, Ok(fields(&response)));
                    server.release_send(key);
                    server.release_recv(key);
                }
            }
        }
    }
}

impl Block {
    fn frames(&self, id: u32, bytes: &[u8]) -> Vec<u8> {
        let setting = (self.table_size).map(|size| [0, 1, 0, 0, size % 2 * 16, size]);
        let (first, second) = bytes.split_at(bytes.len().min(self.cut.into()));
        let frames = [
            http2_frame(SETTINGS, 0, [0; 4], setting.as_ref().map_or(&[], |s| s)),
            http2_frame(HEADERS, 0, id.to_be_bytes(), first),
            http2_frame(CONTINUATION, END_HEADERS, id.to_be_bytes(), second),
        ];
        frames.concat()
    }
}

fn check_failure(error: &Error, they_decoded: bool) {
    if error.kind() != ErrorKind::LimitExceeded {
        assert_eq!(error.code(), Some(COMPRESSION_ERROR), "{error}");
        // loona-hpack takes a size update anywhere but at the end, which RFC 7541, 4.2 forbids.
        let is_late_update = error.to_string().contains("size update follows a field");
        assert!(!they_decoded || is_late_update, "{error}");
    }
}

/// An implementation may limit the length of an integer (RFC 7541, 5.1), and theirs is one byte less.
fn check_leniency(their_error: DecoderError) {
    let too_long = DecoderError::IntegerDecodingError(IntegerDecodingError::TooManyOctets);
    assert_eq!(their_error, too_long, "the server took an invalid block");
}

fn fields(headers: &Headers) -> Fields {
    let pairs = headers
        .iter()
        .map(|field| (field.name.into(), field.value.into()));
    pairs.collect()
}

fn echo(request: &Headers) -> Headers {
    let regular = request.iter().filter(|field| !field.name.starts_with(b":"));
    regular.fold(Headers::response(200), |mut response, field| {
        if field.sensitive {
            response.push_sensitive(field.name, field.value);
        } else {
            response.push(field.name, field.value);
        }
        response
    })
}

/// Joins the header fragments that `output` has for a stream.
fn header_block(mut output: &[u8], id: u32) -> Vec<u8> {
    let mut block = Vec::new();
    while let Some((&[a, b, c, kind, _, ref stream @ ..], rest)) = output.split_first_chunk::<9>() {
        let (payload, rest) = rest.split_at(u32::from_be_bytes([0, a, b, c]) as usize);
        if matches!(kind, HEADERS | CONTINUATION) && *stream == id.to_be_bytes() {
            block.extend_from_slice(payload);
        }
        output = rest;
    }
    block
}

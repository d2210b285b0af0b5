//! Header blocks given to a server, and to loona-hpack.
//!
//! Both have to agree on whether each block can be decoded and on its fields. The fields then go back
//! in a response, which loona-hpack has to decode to the same.

use std::task::Poll;

use arbitrary::Arbitrary;
use loona_hpack::Decoder;
use loona_hpack::decoder::{DecoderError, IntegerDecodingError};
use sansmux::http2::code::COMPRESSION_ERROR;
use sansmux::http2::{ClientSession, Config, Headers, ServerSession};
use sansmux::{Error, ErrorKind, Streams, Time};

use crate::drive::{drain, feed};
use crate::frames::{CONTINUATION, END_HEADERS, HEADERS, SETTINGS, http2_frame};
use crate::opening::Opening;
use crate::subject::Subject;

const TABLE_SIZE: usize = 4096;

/// `:method: GET`, `:scheme: https` and `:path: /`, which make a request of the fields behind them.
const REQUEST: &[u8] = b"\x82\x87\x84";

type Fields = Vec<(Vec<u8>, Vec<u8>)>;

#[derive(Arbitrary, Debug)]
pub struct Blocks {
    opening: Opening,
    blocks: Vec<Block>,
}

#[derive(Arbitrary, Debug, Default)]
struct Block {
    /// The size of the table for responses, which is announced before the block.
    table_size: Option<u8>,
    /// Where a CONTINUATION frame takes over.
    cut: u8,
    /// The only place where a table size update is valid.
    start: Vec<Part>,
    fields: Vec<Part>,
}

#[derive(Arbitrary, Debug)]
enum Part {
    SizeUpdate(u8),
    /// A reference to one of the newest entries of the dynamic table.
    Indexed(u8),
    Raw(Vec<u8>),
}

fn encode(parts: &[Part]) -> Vec<u8> {
    let bytes = parts.iter().flat_map(|part| match part {
        Part::SizeUpdate(size) => vec![0x3f, 0x80 | size, size / 128],
        Part::Indexed(age) => vec![0x80 | (62 + age % 8)],
        Part::Raw(bytes) => bytes.clone(),
    });
    bytes.collect()
}

impl Blocks {
    pub fn check(&self) {
        let mut server = ServerSession::new(Config::default());
        let greeting = [
            ServerSession::PREFACE,
            &http2_frame(SETTINGS, 0, [0; 4], &[]),
        ]
        .concat();
        feed(&mut server, Time::ZERO, &greeting, &[]);
        let (mut requests, mut responses) = (Decoder::new(), Decoder::new());
        requests.set_max_allowed_table_size(TABLE_SIZE);
        let plain = Block::default();
        let valid = encode_requests(self.opening).map(|bytes| (&plain, bytes));
        let others = (self.blocks.iter()).map(|it| {
            (
                it,
                [&encode(&it.start), REQUEST, &encode(&it.fields)].concat(),
            )
        });
        for (id, (block, bytes)) in (1..).step_by(2).zip(valid.chain(others)) {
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

/// Blocks from our own client, which fill the table and evict from it.
fn encode_requests(opening: Opening) -> impl Iterator<Item = Vec<u8>> {
    let (mut client, mut rng) = (ClientSession::new(Config::default()), opening.rng());
    (1..).step_by(2).take(opening.len_below(12)).map(move |id| {
        let mut request = Headers::request("GET", "https", "host", "/");
        for _ in 0..rng.u8(..6) {
            let name = ["accept", "cookie", "x-one", "x-two"][rng.usize(..4)];
            // Few values are worth Huffman coding, which loona-hpack is slow to decode.
            let text = if rng.u8(..8) == 0 { "a0Z~" } else { "~^|{" };
            request.push(name, text.repeat(1 << rng.u8(..8)));
        }
        client.open(request).expect("the fields are valid");
        let output = drain(&mut client, Time::ZERO);
        header_block(
            output
                .strip_prefix(ServerSession::PREFACE)
                .unwrap_or(&output),
            id,
        )
    })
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

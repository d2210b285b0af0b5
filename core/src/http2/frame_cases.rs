//! Frames in the format of the http2-frame-test-case collection, one to a file.

use std::println;
use std::string::String;
use std::vec::Vec;

use serde_json::{Value, json};

use super::frame::{self, Frame, Header};
use super::test_data::{folder_from, from_hex, json_files};
use crate::error::Error;

const MAX_FRAME_SIZE: u32 = 16_384;

/// What the parser checks and then drops, like the payload of a push.
const DROPPED: [&str; 5] = [
    "padding",
    "padding_length",
    "exclusive",
    "stream_dependency",
    "weight",
];

#[test]
#[ignore = "needs a folder of cases, named by HTTP2_FRAME_CASES"]
fn http2_frame_cases() {
    let folder = folder_from("HTTP2_FRAME_CASES").expect("HTTP2_FRAME_CASES is not set");
    let cases = json_files(&folder);
    assert!(!cases.is_empty(), "no case in {}", folder.display());
    for (path, case) in &cases {
        let name = path.display();
        let wire = from_hex(case["wire"].as_str().unwrap());
        match (parse(&wire), case["error"].as_array()) {
            (Ok(frame), None) => assert_eq!(frame, kept_parts(case["frame"].clone()), "{name}"),
            (Err(error), Some(codes)) => {
                let code = error.code().map(|code| code.get());
                assert!(codes.contains(&json!(code)), "{name}: {error}");
            }
            (outcome, _) => panic!("{name}: {outcome:?}"),
        }
    }
    println!("{} frames", cases.len());
}

fn parse(wire: &[u8]) -> Result<Value, Error> {
    let (&head, payload) = wire.split_first_chunk().unwrap();
    let header = Header::parse(head);
    let encoded = frame::encode(header.kind, header.flags, header.id, header.len as usize);
    assert_eq!(encoded, head);
    header.check(MAX_FRAME_SIZE)?;
    Ok(json!({
        "length": header.len,
        "type": header.kind,
        "flags": header.flags,
        "stream_identifier": header.id.0,
        "frame_payload": describe(Frame::parse(header, &payload[..header.len as usize])?)?,
    }))
}

fn describe(frame: Frame<'_>) -> Result<Value, Error> {
    let text = String::from_utf8_lossy;
    Ok(match frame {
        Frame::Invalid(error)
        | Frame::Headers {
            fault: Some(error), ..
        } => return Err(error),
        Frame::Data(data) => json!({ "data": text(data) }),
        Frame::Headers { fragment, .. } | Frame::Continuation(fragment) => {
            json!({ "header_block_fragment": text(fragment) })
        }
        Frame::Reset(code) => json!({ "error_code": code.get() }),
        Frame::Settings(entries) => {
            let pair = |&[high, low, value @ ..]: &[u8; 6]| {
                (u16::from_be_bytes([high, low]), u32::from_be_bytes(value))
            };
            json!({ "settings": entries.iter().map(pair).collect::<Vec<_>>() })
        }
        Frame::SettingsAck => json!({ "settings": [] }),
        Frame::Ping(data) | Frame::Pong(data) => {
            json!({ "opaque_data": String::from_utf8_lossy(&data.to_be_bytes()) })
        }
        Frame::GoAway { last, code, debug } => json!({
            "last_stream_id": last.0,
            "error_code": code.get(),
            "additional_debug_data": text(debug),
        }),
        Frame::WindowUpdate(increment) => json!({ "window_size_increment": increment }),
        Frame::PushPromise | Frame::PriorityUpdate(..) | Frame::Ignored => json!({}),
    })
}

fn kept_parts(mut frame: Value) -> Value {
    let is_push = frame["type"] == frame::PUSH_PROMISE;
    let payload = frame["frame_payload"].as_object_mut().unwrap();
    payload.retain(|part, _| !is_push && !DROPPED.contains(&part.as_str()));
    frame
}

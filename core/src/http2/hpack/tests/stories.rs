//! Stories in the format of the hpack-test-case collection: each file is one connection.

use std::string::{String, ToString};
use std::{format, fs, println};

use serde_json::{Value, json};

use super::*;
use crate::http2::test_data::{folder_from, json_files};

/// Decodes each story under `HPACK_STORIES`, and sends its headers through our encoder. If
/// `HPACK_ENCODED` is set, our encodings are written there as stories.
#[test]
#[ignore = "needs a folder of stories, named by HPACK_STORIES"]
fn hpack_stories() {
    let folder = folder_from("HPACK_STORIES").expect("HPACK_STORIES is not set");
    let output = folder_from("HPACK_ENCODED");
    let mut stories = 0;
    let mut blocks = 0;
    for (path, mut story) in json_files(&folder) {
        let name = path.display().to_string();
        let Some(cases) = story.get_mut("cases").and_then(Value::as_array_mut) else {
            let is_named_story = path
                .file_name()
                .unwrap()
                .to_string_lossy()
                .starts_with("story");
            assert!(!is_named_story, "{name} has no cases");
            continue;
        };
        check_and_reencode(&name, cases);
        stories += 1;
        blocks += cases.len();
        if let Some(output) = &output {
            let path = output.join(path.strip_prefix(&folder).unwrap());
            let story = json!({ "description": "Encoded by sansmux.", "cases": cases });
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, story.to_string()).unwrap();
        }
    }
    assert!(blocks > 0, "no story in {}", folder.display());
    println!("{stories} stories, {blocks} blocks");
}

/// Checks each case's `wire`, if it has one, and replaces it with ours.
fn check_and_reencode(story: &str, cases: &mut [Value]) {
    let mut their_blocks = Decoder::new();
    let mut our_blocks = Decoder::new();
    let mut encoder = Encoder::new();
    for (number, case) in cases.iter_mut().enumerate() {
        let place = format!("{story}, case {number}");
        let fields = headers(case).unwrap_or_else(|| panic!("{place}: malformed headers"));
        if !case["header_table_size"].is_null() {
            let size = serde_json::from_value(case["header_table_size"].clone()).expect(&place);
            their_blocks.set_limit(size);
            our_blocks.set_limit(size);
            encoder.set_limit(size);
        }
        if !case["wire"].is_null() {
            let block = from_hex(case["wire"].as_str().expect(&place));
            let decoded = decode(&mut their_blocks, &block).map(unmarked);
            assert_eq!(decoded.as_ref(), Ok(&fields), "{place}");
        }
        let block = encode(&mut encoder, &fields);
        let decoded = decode(&mut our_blocks, &block).map(unmarked);
        assert_eq!(decoded, Ok(fields), "{place}, as we encode it");
        case["seqno"] = number.into();
        case["wire"] = block
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>()
            .into();
    }
}

fn headers(case: &Value) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    for header in case["headers"].as_array()? {
        for (name, value) in header.as_object()? {
            fields.push((name.as_str().into(), value.as_str()?.into(), false));
        }
    }
    Some(fields)
}

fn unmarked(mut fields: Vec<Field>) -> Vec<Field> {
    fields.iter_mut().for_each(|field| field.2 = false);
    fields
}

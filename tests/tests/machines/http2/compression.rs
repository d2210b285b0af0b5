//! HPACK as the connection uses it (RFC 7541; RFC 9113, 4.3).

use crate::http2::support::*;

/// The index of the newest entry of the dynamic table.
const NEWEST: u8 = 0x80 | 62;

fn table_size(size: usize) -> Vec<u8> {
    integer(0x20, 5, size)
}

/// A valid head with raw HPACK around it.
fn head_between<S: Role>(stream: u32, before: &[u8], after: &[u8]) -> [Frame; 1] {
    let block = [before, &block(S::INBOUND), after].concat();
    [Frame::new(HEADERS, END_HEADERS, stream, block)]
}

fn a_block_that_cannot_be_decoded_ends_the_connection<S: Role>() {
    let rows: [(&[u8], &[u8], _); 13] = [
        (&[], &[0x80], "index 0"),
        (&[], &[NEWEST], "past the end"),
        (&[], &[0x40 | 62, 0], "past the end"),
        (&[], &[0x0f, 55, 0], "past the end"),
        (&[], &[0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f], "integer"),
        (&[], &[0x40], "ends inside"),
        (&[], &[0, 1, b'a', 5, b'b'], "ends inside"),
        (
            &[],
            &[0, 1, b'a', 0x7f, 0xff, 0xff, 0xff, 0x07],
            "ends inside",
        ),
        (&[], &[0, 1, b'a', 0x82, 0x1f, 0xff], "7 bits"),
        (&[], &[0, 1, b'a', 0x81, 0x18], "all ones"),
        (&[], &[0, 1, b'a', 0x84, 0xff, 0xff, 0xff, 0xff], "EOS"),
        (&[], &table_size(0), "follows a field"),
        (&table_size(4097), &[], "HEADER_TABLE_SIZE"),
    ];
    check_rows(Peer::<S>::new, rows, |peer, (before, after, words)| {
        let verdict = ConnectionError(COMPRESSION_ERROR, words);
        peer.judge_message(&head_between::<S>(1, before, after), verdict)
    });
}

fn every_representation_of_a_field_is_decoded<S: Role>() {
    // The examples of RFC 7541, C.4.3.
    let huffman_name = b"\x88\x25\xa8\x49\xe9\x5b\xa9\x7d\x7f";
    let huffman_value = b"\x89\x25\xa8\x49\xe9\x5b\xb8\xe8\xb4\xbf";
    let mut rows = Vec::new();
    for (first, prefix_bits) in [(0x00, 4), (0x10, 4), (0x40, 6)] {
        for (name_bytes, name) in [
            (integer(first, prefix_bits, 58), "user-agent"),
            ([&[first][..], b"\x0acustom-key"].concat(), "custom-key"),
            ([&[first][..], huffman_name].concat(), "custom-key"),
        ] {
            for value in [&b"\x0ccustom-value"[..], huffman_value] {
                rows.push(([&name_bytes, value].concat(), name, first == 0x10));
            }
        }
    }
    let resize = [table_size(128), table_size(4096)].concat();
    check_rows(
        Peer::<S>::new,
        rows,
        |peer, (bytes, name, never_indexed)| {
            let (key, head) = peer.head(&head_between::<S>(1, &resize, bytes)).unwrap();
            let field = head.iter().last().unwrap();
            assert_eq!(
                (field.name, field.value),
                (name.as_bytes(), &b"custom-value"[..])
            );
            assert_eq!(field.sensitive, *never_indexed);
            peer.judge_stream(key, Tolerated)
        },
    );
}

fn blocks_that_are_thrown_away_still_feed_the_table<S: Role>() {
    let entry = literal(0x40, "x-kept", "yes");
    let oversized = literal(0, "x-long", "x".repeat(2000));
    for fault in [literal(0, "UPPER", ""), oversized] {
        let mut peer = Peer::<S>::with(Config::default().max_header_list_size(1024).unwrap(), &[]);
        let faulty = [fault, entry.clone()].concat();
        peer.head(&head_between::<S>(1, &[], &faulty)).unwrap_err();
        peer.output();
        let (key, head) = peer.head(&head_between::<S>(3, &[], &[NEWEST])).unwrap();
        assert_eq!(head.get("x-kept"), Some(&b"yes"[..]));

        peer.reset(key, None);
        let late = Frame::new(HEADERS, END_HEADERS, 3, literal(0x40, "x-late", "too"));
        peer.exchange(&[late.end_stream()]);
        let (_, head) = peer.head(&head_between::<S>(5, &[], &[NEWEST])).unwrap();
        assert_eq!(head.get("x-late"), Some(&b"too"[..]));
    }
}

fn a_smaller_table_binds_the_peer_from_its_acknowledgement<S: Role>() {
    let rows = [
        (table_size(100), Tolerated),
        (
            table_size(101),
            ConnectionError(COMPRESSION_ERROR, "exceeds"),
        ),
        (vec![], ConnectionError(COMPRESSION_ERROR, "does not begin")),
    ];
    check_rows(Peer::<S>::new, rows, |peer, (update, verdict)| {
        peer.change(Setting::HeaderTableSize(100)).unwrap();
        peer.output();
        peer.judge_message(&head_between::<S>(1, &table_size(4096), &[]), Tolerated)?;
        peer.feed(&[Frame::settings_ack()]);
        peer.judge_message(&head_between::<S>(3, update, &[]), *verdict)
    });
}

fn a_table_that_dipped_is_announced_at_its_lowest_and_then_as_it_is<S: Role>() {
    let mut peer = Peer::<S>::new();
    peer.stream();
    peer.feed(&[0, 200].map(|size| Frame::settings(&[(HEADER_TABLE_SIZE, size)])));
    S::give_head(&mut peer, headers(S::OUTBOUND)).unwrap();
    let frames = peer.output();
    assert_eq!(
        outline(&frames),
        [(SETTINGS, 0), (SETTINGS, 0), (HEADERS, 3)]
    );
    let updates = [table_size(0), table_size(200)].concat();
    assert!(frames[2].payload.starts_with(&updates));
}

fn repeated_fields_shrink_and_sensitive_ones_do_not<S: Role>() {
    let mut peer = Peer::<S>::new();
    let mut second_size = |head: Headers| {
        S::give_head(&mut peer, head.clone()).unwrap();
        S::give_head(&mut peer, head).unwrap();
        peer.output()[1].payload.len()
    };
    let (mut secret, value) = (headers(S::OUTBOUND), "v".repeat(80));
    secret.push_sensitive("x-secret", &value);
    assert!(second_size(headers(S::OUTBOUND).with("x-plain", &value)) < 10);
    assert!(second_size(secret) > 60);
}

fn a_head_that_is_cancelled_unsent_leaves_the_table_in_step<S: Role>() {
    let mut peer = Peer::<S>::new();
    let head = headers(S::OUTBOUND).with("x-once", "value");
    let cancelled = S::give_head(&mut peer, head.clone()).unwrap();
    peer.reset(cancelled, None);
    S::give_head(&mut peer, head).unwrap();
    let frames = peer.output();
    assert_eq!(frames.last().unwrap().field("x-once"), Some("value"));
}

in_both_roles! {
    a_block_that_cannot_be_decoded_ends_the_connection,
    every_representation_of_a_field_is_decoded,
    blocks_that_are_thrown_away_still_feed_the_table,
    a_smaller_table_binds_the_peer_from_its_acknowledgement,
    a_table_that_dipped_is_announced_at_its_lowest_and_then_as_it_is,
    repeated_fields_shrink_and_sensitive_ones_do_not,
    a_head_that_is_cancelled_unsent_leaves_the_table_in_step,
}

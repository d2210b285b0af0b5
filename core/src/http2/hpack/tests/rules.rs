//! Broken blocks, eviction, size updates and the never-indexed mark.

use super::*;

/// Literals that enter the table, where each takes 34 bytes.
const ADD_A1_B2: &str = "40 0161 0131  40 0162 0132";

#[test]
fn a_broken_block_names_its_rule() {
    use DecodeError::*;
    for (hex, error) in [
        ("ff", Truncated),
        ("3f", Truncated),
        ("40", Truncated),
        ("41", Truncated),
        ("41 02 61", Truncated),
        // A string that claims 2^32 - 1 bytes.
        ("41 7f80ffffff0f", Truncated),
        ("41 7f81ffffff0f", IntegerOverflow),
        ("ff 8080808080 00", IntegerOverflow),
        ("80", IndexZero),
        ("be", IndexPastEnd),
        ("7e 00", IndexPastEnd),
        ("0f2f 00", IndexPastEnd),
        ("1f2f 00", IndexPastEnd),
        // The code of "a" is 00011, and that of EOS thirty ones.
        ("01 85 1fffffffe3", HuffmanEos),
        ("01 81 ff", HuffmanPaddingTooLong),
        ("01 82 1fff", HuffmanPaddingTooLong),
        ("01 81 18", HuffmanPaddingNotOnes),
        ("01 81 1e", HuffmanPaddingNotOnes),
        ("3fe21f", SizeUpdateOverLimit),
        ("82 20", SizeUpdateAfterField),
    ] {
        assert_eq!(decode_hex(&mut Decoder::new(), hex), Err(error), "{hex}");
    }
}

#[test]
fn a_break_stops_before_the_next_field() {
    let mut calls = 0;
    let result = Decoder::new().decode(&from_hex("82 84 80"), |_, _, _| {
        calls += 1;
        ControlFlow::Break(())
    });
    assert_eq!((result, calls), (Ok(()), 1));
}

#[test]
fn a_table_keeps_exactly_what_fits() {
    for (size, entries) in [(68, fields("b 2|a 1")), (67, fields("b 2")), (33, vec![])] {
        let mut filled_later = decoder_with_table_size(size);
        decode_hex(&mut filled_later, ADD_A1_B2).unwrap();
        assert_eq!(table(&mut filled_later), entries);

        let mut cut_later = Decoder::new();
        decode_hex(&mut cut_later, ADD_A1_B2).unwrap();
        decode(&mut cut_later, &block_of(SIZE_UPDATE, size)).unwrap();
        assert_eq!(table(&mut cut_later), entries);
    }
}

#[test]
fn an_entry_bigger_than_the_table_is_delivered_and_empties_it() {
    let mut decoder = decoder_with_table_size(34);
    decode_hex(&mut decoder, ADD_A1_B2).unwrap();
    assert_eq!(decode_hex(&mut decoder, "7e 023333"), Ok(fields("b 33")));
    assert_eq!(table(&mut decoder), []);
}

#[test]
fn an_insert_may_evict_the_entry_that_gave_its_name() {
    let mut decoder = decoder_with_table_size(68);
    decode_hex(&mut decoder, ADD_A1_B2).unwrap();
    assert_eq!(decode_hex(&mut decoder, "7f00 0133"), Ok(fields("a 3")));
    assert_eq!(table(&mut decoder), fields("a 3|b 2"));
}

#[test]
fn the_decoder_holds_size_updates_to_the_limits_since_the_last_block() {
    use DecodeError::*;
    // 20 is an update to 0, 3f45 to 100, 3fe11f to 4,096 and 3fe13f to 8,192.
    for (limits, hex, error) in [
        (&[100][..], "82", Some(SizeUpdateMissing)),
        (&[100], "", Some(SizeUpdateMissing)),
        (&[100], "3f46 82", Some(SizeUpdateOverLimit)),
        (&[100], "3f45 82", None),
        (&[100], "20 82", None),
        (&[0, 4096], "3fe11f 82", Some(SizeUpdateMissing)),
        (&[0, 4096], "20 3fe11f 82", None),
        (&[8192], "82", None),
        (&[8192], "3fe13f 82", None),
    ] {
        let mut decoder = Decoder::new();
        limits.iter().for_each(|&limit| decoder.set_limit(limit));
        assert_eq!(
            decode_hex(&mut decoder, hex).err(),
            error,
            "{limits:?} {hex}"
        );
    }
}

#[test]
fn the_encoder_signals_the_lowest_size_and_the_last_once() {
    for (limits, hex) in [
        (&[100][..], "3f45 82"),
        (&[100, 0], "20 82"),
        (&[0, 100], "20 3f45 82"),
        (&[0, u32::MAX], "20 3fe11f 82"),
        (&[u32::MAX], "82"),
    ] {
        let mut encoder = Encoder::new();
        let get = fields(":method GET");
        limits.iter().for_each(|&limit| encoder.set_limit(limit));
        assert_eq!(encode(&mut encoder, &get), from_hex(hex), "{limits:?}");
        assert_eq!(encode(&mut encoder, &get), [0x82]);
    }
}

#[test]
fn credentials_and_short_cookies_are_never_indexed() {
    let secrets = "authorization a|proxy-authorization b|cookie id=1";
    let block = encode(&mut Encoder::new(), &fields(secrets));
    assert_eq!(decode(&mut Decoder::new(), &block), Ok(marked(secrets)));
}

#[test]
fn a_marked_field_keeps_its_mark_though_a_table_has_it() {
    let mut encoder = Encoder::new();
    let mut decoder = Decoder::new();
    let text = ":method GET|x-token abc";
    for list in [fields(text), marked(text)] {
        assert_eq!(decode(&mut decoder, &encode(&mut encoder, &list)), Ok(list));
    }
}

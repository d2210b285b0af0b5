//! The examples of RFC 7541, appendix C.

use super::*;

const REQUESTS: [&str; 3] = [
    ":method GET|:scheme http|:path /|:authority www.example.com",
    ":method GET|:scheme http|:path /|:authority www.example.com|cache-control no-cache",
    ":method GET|:scheme https|:path /index.html|:authority www.example.com|\
     custom-key custom-value",
];
/// C.3
const PLAIN_REQUESTS: [&str; 3] = [
    "8286 8441 0f77 7777 2e65 7861 6d70 6c65 2e63 6f6d",
    "8286 84be 5808 6e6f 2d63 6163 6865",
    "8287 85bf 400a 6375 7374 6f6d 2d6b 6579 0c63 7573 746f 6d2d 7661 6c75 65",
];
/// C.4
const HUFFMAN_REQUESTS: [&str; 3] = [
    "8286 8441 8cf1 e3c2 e5f2 3a6b a0ab 90f4 ff",
    "8286 84be 5886 a8eb 1064 9cbf",
    "8287 85bf 4088 25a8 49e9 5ba9 7d7f 8925 a849 e95b b8e8 b4bf",
];

const RESPONSES: [&str; 3] = [
    ":status 302|cache-control private|date Mon, 21 Oct 2013 20:13:21 GMT|\
     location https://www.example.com",
    ":status 307|cache-control private|date Mon, 21 Oct 2013 20:13:21 GMT|\
     location https://www.example.com",
    ":status 200|cache-control private|date Mon, 21 Oct 2013 20:13:22 GMT|\
     location https://www.example.com|content-encoding gzip|\
     set-cookie foo=ASDJKHQKBZXOQWEOPIUAXQWEOIU; max-age=3600; version=1",
];
/// C.5
const PLAIN_RESPONSES: [&str; 3] = [
    "4803 3330 3258 0770 7269 7661 7465 611d 4d6f 6e2c 2032 3120 4f63 7420 3230 3133
     2032 303a 3133 3a32 3120 474d 546e 1768 7474 7073 3a2f 2f77 7777 2e65 7861 6d70
     6c65 2e63 6f6d",
    "4803 3330 37c1 c0bf",
    "88c1 611d 4d6f 6e2c 2032 3120 4f63 7420 3230 3133 2032 303a 3133 3a32 3220 474d
     54c0 5a04 677a 6970 7738 666f 6f3d 4153 444a 4b48 514b 425a 584f 5157 454f 5049
     5541 5851 5745 4f49 553b 206d 6178 2d61 6765 3d33 3630 303b 2076 6572 7369 6f6e
     3d31",
];
/// C.6
const HUFFMAN_RESPONSES: [&str; 3] = [
    "4882 6402 5885 aec3 771a 4b61 96d0 7abe 9410 54d4 44a8 2005 9504 0b81 66e0 82a6
     2d1b ff6e 919d 29ad 1718 63c7 8f0b 97c8 e9ae 82ae 43d3",
    "4883 640e ffc1 c0bf",
    "88c1 6196 d07a be94 1054 d444 a820 0595 040b 8166 e084 a62d 1bff c05a 839b d9ab
     77ad 94e7 821d d7f2 e6c7 b335 dfdf cd5b 3960 d5af 2708 7f36 72c1 ab27 0fb5 291f
     9587 3160 65c0 03ed 4ee5 b106 3d50 07",
];

#[test]
fn integers_match_both_ways() {
    for (integer, bits, hex) in [(10, 5, "0a"), (1337, 5, "1f9a0a"), (42, 8, "2a")] {
        let prefix = Prefix::new(0, bits);
        let mut written = Vec::new();
        prefix.write(integer, &mut written);
        assert_eq!(written, from_hex(hex));
        assert_eq!(prefix.read(&mut &written[..]), Ok(integer));
    }
}

#[test]
fn each_representation_decodes_and_only_one_enters_the_table() {
    let custom = fields("custom-key custom-header");
    for (hex, expected, entries) in [
        (
            "400a 6375 7374 6f6d 2d6b 6579 0d63 7573 746f 6d2d 6865 6164 6572",
            custom.clone(),
            custom,
        ),
        (
            "040c 2f73 616d 706c 652f 7061 7468",
            fields(":path /sample/path"),
            vec![],
        ),
        (
            "1008 7061 7373 776f 7264 0673 6563 7265 74",
            marked("password secret"),
            vec![],
        ),
        ("82", fields(":method GET"), vec![]),
    ] {
        let mut decoder = Decoder::new();
        assert_eq!(decode_hex(&mut decoder, hex), Ok(expected));
        assert_eq!(table(&mut decoder), entries);
    }
}

#[test]
fn requests_decode() {
    for blocks in [PLAIN_REQUESTS, HUFFMAN_REQUESTS] {
        let mut decoder = Decoder::new();
        for (hex, request) in blocks.into_iter().zip(REQUESTS) {
            assert_eq!(decode_hex(&mut decoder, hex), Ok(fields(request)));
        }
        let entries = "custom-key custom-value|cache-control no-cache|:authority www.example.com";
        assert_eq!(table(&mut decoder), fields(entries));
    }
}

#[test]
fn requests_encode_to_the_same_bytes() {
    let mut encoder = Encoder::new();
    for (hex, request) in HUFFMAN_REQUESTS.into_iter().zip(REQUESTS) {
        assert_eq!(encode(&mut encoder, &fields(request)), from_hex(hex));
    }
}

#[test]
fn responses_decode_and_evict_from_a_table_of_256_bytes() {
    for blocks in [PLAIN_RESPONSES, HUFFMAN_RESPONSES] {
        let mut decoder = decoder_with_table_size(256);
        for (hex, response) in blocks.into_iter().zip(RESPONSES) {
            assert_eq!(decode_hex(&mut decoder, hex), Ok(fields(response)));
        }
        let entries = [5, 4, 2].map(|index| fields(RESPONSES[2]).remove(index));
        assert_eq!(table(&mut decoder), entries);
    }
}

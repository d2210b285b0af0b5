//! When a read copies, and how it copes with bytes that trickle in.

use bytes::Bytes;
use sansmux::{ErrorKind, Origin, Streams};
use sansmux_tests::buffered_reads::Read;
use sansmux_tests::by_hand::{NOW, output_at, ready};
use sansmux_tests::harness::{KIB, MIB, assert_fails};
use sansmux_tests::on_every_pure_wire;
use sansmux_tests::pure_wire::{Deliver, PureWire};

on_every_pure_wire!(
    an_answer_within_one_piece_is_not_copied,
    a_long_delimiter_is_found_in_a_trickle_that_nearly_matches_everywhere,
    an_empty_delimiter_is_misuse,
);

fn an_answer_within_one_piece_is_not_copied<W: PureWire>() {
    let len = 8 * KIB;
    let reads = [
        Read::UpTo(len),
        Read::Exact(len),
        Read::Until(b"\r\n", len),
        Read::Line(len),
        Read::Peek(len),
        Read::ToEnd(MIB),
    ];
    let mut sessions = W::sessions();
    // A frame is short until the transport has shown that it is fast.
    for _ in 0..2 {
        let (near, _) = W::stream(&mut sessions);
        ready(sessions.client.send(near, &mut vec![0; 256 * KIB].into())).unwrap();
    }
    for mut read in reads {
        let (near, far) = W::stream(&mut sessions);
        let line = [&vec![b'x'; len][..], b"\r\n"].concat();
        ready(sessions.client.send(near, &mut line.into())).unwrap();
        sessions.client.finish(near).unwrap();
        let input = Bytes::from(output_at(&mut sessions.client, NOW));
        sessions
            .server
            .receive_shared(NOW, input.clone(), input.len());
        let answer = ready(read.poll(&mut sessions.server, far))
            .unwrap()
            .unwrap();
        assert!(
            answer.len() >= len && input.as_ptr_range().contains(&answer.as_ptr()),
            "{read:?}"
        );
    }
}

/// A search that began again at each arrival, or compared anew at each byte, would take 10^11 steps.
fn a_long_delimiter_is_found_in_a_trickle_that_nearly_matches_everywhere<W: PureWire>() {
    static DELIMITER: [u8; 16 * KIB] = {
        let mut bytes = [b'a'; 16 * KIB];
        bytes[16 * KIB - 1] = b'b';
        bytes
    };
    let len = 8 * MIB;
    let reads = [
        (Read::Until(&DELIMITER, len), len),
        (Read::Skip(&DELIMITER, len), 0),
    ];
    for (mut read, given) in reads {
        let mut sessions = W::sessions();
        let (near, far) = W::stream(&mut sessions);
        for _ in 0..len / 256 {
            sessions.deliver(near, &DELIMITER[..256]);
            assert!(read.poll(&mut sessions.server, far).is_pending());
        }
        sessions.deliver(near, &DELIMITER);
        assert_eq!(
            ready(read.poll(&mut sessions.server, far))
                .unwrap()
                .unwrap()
                .len(),
            given
        );
        assert!(sessions.server.recv(far).is_pending());
    }
}

fn an_empty_delimiter_is_misuse<W: PureWire>() {
    let mut sessions = W::sessions();
    let (_, far) = W::stream(&mut sessions);
    for mut read in [Read::Until(b"", 9), Read::Skip(b"", 9)] {
        assert_fails(
            ready(read.poll(&mut sessions.server, far)),
            ErrorKind::Misuse,
            Origin::Local,
        );
    }
}

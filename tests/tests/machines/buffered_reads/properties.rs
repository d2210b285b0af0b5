//! Random reads of random bytes agree with the model, under random chunking.

use std::task::Poll;

use sansmux::testing::Sim;
use sansmux::{Event, Streams};
use sansmux_tests::buffered_reads::Read;
use sansmux_tests::buffered_reads::model::{Model, random_read};
use sansmux_tests::by_hand::{read_all, ready};
use sansmux_tests::on_every_pure_wire;
use sansmux_tests::pure_wire::{Deliver, PureWire};

on_every_pure_wire!(reads_agree_with_the_model);

fn reads_agree_with_the_model<W: PureWire>() {
    for seed in 0..500 {
        println!("seed {seed}");
        compare_sessions::<W>(&Sim::new(seed));
    }
}

fn compare_sessions<W: PureWire>(sim: &Sim) {
    let (mut sessions, mut model) = (W::sessions(), Model::random(sim));
    let (near, far) = W::stream(&mut sessions);
    let (mut arrived, mut has_ended) = (0, false);
    let (mut read, mut reads_left) = (random_read(sim), 30);
    while reads_left > 0 {
        let (made, consumed) = (read, model.consumed);
        let answer = read.poll(&mut sessions.server, far);
        model.check(made, (arrived, has_ended), &answer);
        if let (Read::Skip(_, limit), Read::Skip(_, left), Poll::Pending) = (made, read, &answer) {
            assert_eq!(limit - left, model.consumed - consumed);
        }
        let queued = sessions.server.stats().queued_to_read;
        assert_eq!(queued as usize, arrived - model.consumed);
        if answer.is_ready() || sim.random(4) == 0 {
            read = random_read(sim);
        }
        if has_ended {
            reads_left -= 1;
        } else if answer.is_pending() || sim.random(4) == 0 {
            let len = (1 + sim.random([1, 4, 30][sim.random(3)])).min(model.bytes.len() - arrived);
            match (len, model.is_whole) {
                (0, true) => sessions.client.finish(near).unwrap(),
                (0, false) => sessions.client.reset(near, None),
                _ => drop(ready(
                    sessions.client.write(near, &model.bytes[arrived..][..len]),
                )),
            }
            (arrived, has_ended) = (arrived + len, len == 0);
            assert!(sessions.server_events().contains(&Event::Readable(far)));
        }
    }
    assert_eq!(
        read_all(&mut sessions.server, far).0,
        model.bytes[model.consumed..]
    );
    assert!(sessions.server.outcome().is_none());
}

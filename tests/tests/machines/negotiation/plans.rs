//! An invalid name is refused when it is given.

use sansmux::negotiate::{Negotiator, Plan};
use sansmux::{ErrorKind, Origin};
use sansmux_tests::by_hand::{NOW, output_at};
use sansmux_tests::harness::assert_fails;
use sansmux_tests::negotiation::{HEADER, dial};

#[test]
fn an_invalid_plan_is_refused_when_it_is_made() {
    let too_long = "/".repeat(1024);
    let names = [
        "",
        "b",
        "na",
        "ls",
        "/a\nb",
        "/multistream/1.0.0",
        &too_long,
    ];
    let named = names.map(|name| [Plan::dial(["/b", name]), Plan::listen(["/b", name])]);
    let others = [
        Plan::dial([""; 0]),
        Plan::tentacle_dial("", ["1"]),
        Plan::tentacle_dial("/p2p/1", [""; 0]),
        Plan::tentacle_listen([("/p2p/1", ["1".repeat(16_384)])]),
        Plan::list().timeout(std::time::Duration::ZERO),
    ];
    for plan in named.into_iter().flatten().chain(others) {
        assert_fails(plan, ErrorKind::InvalidSetting, Origin::Local);
    }
}

#[test]
fn a_long_name_gets_a_minimal_varint() {
    for (len, varint) in [(126, &b"\x7f"[..]), (127, b"\x80\x01"), (1023, b"\x80\x08")] {
        let name = "/".repeat(len);
        let said = output_at(&mut Negotiator::new(&dial(&[&name])), NOW);
        assert_eq!(said, [HEADER, varint, name.as_bytes(), b"\n"].concat());
    }
}

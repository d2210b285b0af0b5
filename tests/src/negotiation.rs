//! Negotiations as data, for machines and handles alike.
//!
//! A case is what one end hears, what it says, and how that ends. The tentacle bytes are those of tentacle 0.7.7.

use sansmux::ErrorKind::{self, LimitExceeded, Protocol, UnexpectedEnd, Unsupported};
use sansmux::negotiate::{Agreement, Plan};

/// The first message of multistream-select.
pub const HEADER: &[u8] = b"\x13/multistream/1.0.0\n";
/// Proposes or confirms `/echo/1.0.0`.
pub const ECHO: &[u8] = b"\x0c/echo/1.0.0\n";
/// Proposes or confirms `/b`.
pub const B: &[u8] = b"\x03/b\n";
/// Refuses a proposal.
pub const NA: &[u8] = b"\x03na\n";
const OTHER: &[u8] = b"\x07/other\n";
const LS: &[u8] = b"\x03ls\n";
const LISTING: &[u8] = b"\x12\x0c/echo/1.0.0\n\x03/b\n\n";

const OFFER: &str = "00000034 34000000 0c000000 16000000 06000000 2f7032702f31 \
    1e000000 0c000000 15000000 05000000 302e302e31 05000000 302e302e32";
const ANSWER: &str = "00000027 27000000 0c000000 16000000 06000000 2f7032702f31 11000000 08000000 05000000 302e302e32";
const REFUSAL: &str = "0000001a 1a000000 0c000000 16000000 06000000 2f7032702f31 04000000";
const OFFER_WITH_A_THIRD_FIELD: &str = "0000002d 2d000000 10000000 1a000000 2b000000 \
    06000000 2f7032702f31 11000000 08000000 05000000 302e302e32 ffff";

/// It looks like a proposal, so an end that reads too far would act on it.
pub const PAYLOAD: &[u8] = b"\x03/b\n\x00\xff";

/// The role of the end under test.
#[derive(Clone, Debug)]
pub enum Part {
    /// It follows the plan.
    Plain(Plan),
    /// A listener that also takes what [`predicate`] does.
    Asking(Plan),
    /// It asks for the peer's protocols.
    Listing,
}

impl Part {
    /// The plan that plays this part on a pure machine.
    pub fn plan(&self) -> Plan {
        match self {
            Self::Plain(plan) => plan.clone(),
            Self::Asking(plan) => plan.clone().ask_about_others(),
            Self::Listing => Plan::list(),
        }
    }
}

/// Takes the names under `/any/`, and panics at one that it should not be asked about.
pub fn predicate(name: &str) -> bool {
    assert!(name.starts_with('/') && name != "/b", "asked about {name}");
    name.starts_with("/any/")
}

/// A scripted peer, and what the end under test has to make of it.
#[derive(Debug)]
pub struct Case {
    /// The role of the end under test.
    pub part: Part,
    /// The peer's bytes, after which it finishes.
    pub hears: Vec<u8>,
    says: Vec<u8>,
    ends: Result<&'static str, ErrorKind>,
}

/// What an end was seen to do.
#[derive(Debug)]
pub struct Seen {
    /// What it agreed on or listed.
    pub outcome: Result<String, sansmux::Error>,
    /// The bytes that it sent.
    pub said: Vec<u8>,
    /// `None` if the call gives no way to read on.
    pub surplus: Option<Vec<u8>>,
}

impl Case {
    /// Panics unless the end did what the case expects.
    #[track_caller]
    pub fn check(&self, seen: &Seen) {
        let heard = self.hears[..self.hears.len().min(100)].escape_ascii();
        let outcome = seen.outcome.as_deref().map_err(sansmux::Error::kind);
        assert_eq!(outcome, self.ends, "{heard}: {seen:?}");
        if outcome.is_ok() {
            assert_eq!(seen.said, self.says, "{heard}");
            assert!(
                seen.surplus.iter().all(|surplus| surplus == PAYLOAD),
                "{heard}: {seen:?}"
            );
        } else {
            assert!(seen.said.starts_with(&self.says), "{heard}: {seen:?}");
        }
    }
}

fn agrees(part: Part, hears: &[&[u8]], says: &[&[u8]], on: &'static str) -> Case {
    let hears = [&hears.concat(), PAYLOAD].concat();
    Case {
        part,
        hears,
        says: says.concat(),
        ends: Ok(on),
    }
}

fn fails(part: Part, hears: &[&[u8]], kind: ErrorKind) -> Case {
    Case {
        part,
        hears: hears.concat(),
        says: Vec::new(),
        ends: Err(kind),
    }
}

fn hex(digits: &str) -> Vec<u8> {
    let digits = digits.replace(' ', "");
    let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
    (0..digits.len()).step_by(2).map(byte).collect()
}

/// A dialer that proposes these names in turn.
pub fn dial(names: &[&str]) -> Plan {
    Plan::dial(names).unwrap()
}

/// A listener for [`ECHO`] and [`B`].
pub fn listen() -> Plan {
    Plan::listen(["/echo/1.0.0", "/b"]).unwrap()
}

/// A tentacle dialer that offers these versions of `/p2p/1`.
pub fn tentacle_dial(versions: &[&str]) -> Plan {
    Plan::tentacle_dial("/p2p/1", versions).unwrap()
}

/// A tentacle listener for these versions of one protocol.
pub fn tentacle_listen(name: &str, versions: &[&str]) -> Plan {
    Plan::tentacle_listen([(name, versions)]).unwrap()
}

/// Every case.
pub fn all() -> Vec<Case> {
    [
        dialers(),
        listeners(),
        bad_messages(),
        tentacle(),
        bad_tables(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn dialers() -> Vec<Case> {
    let dialer = || Part::Plain(dial(&["/other", "/b"]));
    vec![
        agrees(dialer(), &[HEADER, OTHER], &[HEADER, OTHER], "/other"),
        agrees(dialer(), &[HEADER, NA, B], &[HEADER, OTHER, B], "/b"),
        fails(dialer(), &[HEADER, NA, NA], Unsupported),
        fails(dialer(), &[HEADER, B], Protocol),
        fails(dialer(), &[HEADER, NA], UnexpectedEnd),
        agrees(
            Part::Listing,
            &[HEADER, LISTING],
            &[HEADER, LS],
            "/echo/1.0.0 /b",
        ),
        agrees(Part::Listing, &[HEADER, b"\x01\n"], &[HEADER, LS], ""),
        fails(Part::Listing, &[HEADER, NA], Unsupported),
        fails(Part::Listing, &[HEADER, b"\x05\x09/b\n\n"], Protocol),
    ]
}

fn listeners() -> Vec<Case> {
    let listener = || Part::Plain(listen());
    let asking = || Part::Asking(listen());
    let strict = || Part::Plain(listen().max_proposals(2));
    let any: &[u8] = b"\x07/any/1\n";
    let odd: &[u8] = b"\x1d/libp2p/simultaneous-connect\n\x02b\n\x03/\xff\n";
    let longest = [b"\xff\x7f/", &[b'x'; 16_381][..], b"\n"].concat();
    vec![
        agrees(listener(), &[HEADER, ECHO], &[HEADER, ECHO], "/echo/1.0.0"),
        agrees(listener(), &[HEADER, OTHER, B], &[HEADER, NA, B], "/b"),
        agrees(listener(), &[HEADER, LS, B], &[HEADER, LISTING, B], "/b"),
        agrees(listener(), &[HEADER, &longest, B], &[HEADER, NA, B], "/b"),
        agrees(
            asking(),
            &[HEADER, OTHER, any],
            &[HEADER, NA, any],
            "/any/1",
        ),
        agrees(asking(), &[HEADER, odd, B], &[HEADER, NA, NA, NA, B], "/b"),
        agrees(strict(), &[HEADER, OTHER, B], &[HEADER, NA, B], "/b"),
        fails(strict(), &[HEADER, OTHER, LS, B], LimitExceeded),
        fails(listener(), &[HEADER, &OTHER.repeat(64), B], LimitExceeded),
        fails(listener(), &[HEADER, OTHER], Unsupported),
        fails(asking(), &[HEADER, OTHER], Unsupported),
    ]
}

fn bad_messages() -> Vec<Case> {
    let inputs: [(&[&[u8]], _); 11] = [
        (&[], UnexpectedEnd),
        (&[HEADER], UnexpectedEnd),
        (&[HEADER, b"\x03/b"], UnexpectedEnd),
        (&[HEADER, b"\x80"], UnexpectedEnd),
        (&[HEADER, b"\x80\x80\x01"], LimitExceeded),
        (&[HEADER, b"\x83\x00/b\n"], Protocol),
        (&[HEADER, b"\x00"], Protocol),
        (&[HEADER, b"\x03/bb"], Protocol),
        (&[HEADER, HEADER, B], Protocol),
        (&[B], Protocol),
        (&[b"GET / HTTP/1.1\r\n"], Protocol),
    ];
    let in_both_roles =
        |(hears, kind)| [dial(&["/b"]), listen()].map(|plan| fails(Part::Plain(plan), hears, kind));
    inputs.into_iter().flat_map(in_both_roles).collect()
}

fn tentacle() -> Vec<Case> {
    let [offer, answer, refusal, extended] =
        [OFFER, ANSWER, REFUSAL, OFFER_WITH_A_THIRD_FIELD].map(hex);
    let dialer = |versions| Part::Plain(tentacle_dial(versions));
    let listener = || Part::Plain(tentacle_listen("/p2p/1", &["0.0.3", "0.0.2", "0.0.1"]));
    let refuses = |name, version| Case {
        says: refusal.clone(),
        ..fails(
            Part::Plain(tentacle_listen(name, &[version])),
            &[&offer],
            Unsupported,
        )
    };
    let mut other_name = answer.clone();
    other_name[25] = b'2';
    vec![
        agrees(
            dialer(&["0.0.2", "0.0.1"]),
            &[&answer],
            &[&offer],
            "/p2p/1 0.0.2",
        ),
        agrees(listener(), &[&offer], &[&answer], "/p2p/1 0.0.2"),
        agrees(listener(), &[&extended], &[&answer], "/p2p/1 0.0.2"),
        refuses("/p2p/2", "0.0.1"),
        refuses("/p2p/1", "0.0.3"),
        fails(dialer(&["0.0.1"]), &[&refusal], Unsupported),
        fails(dialer(&["0.0.1"]), &[&answer], Protocol),
        fails(dialer(&["0.0.2"]), &[&other_name], Protocol),
    ]
}

fn bad_tables() -> Vec<Case> {
    let answer = hex(ANSWER);
    let mut inputs = vec![
        (hex("00004001"), LimitExceeded),
        (hex("00004000"), UnexpectedEnd),
        (answer[..answer.len() - 1].to_vec(), UnexpectedEnd),
        (hex("00000000"), Protocol),
        (hex("00000004 04000000"), Protocol),
    ];
    // Where the table has a size, an offset or a count.
    for at in [4, 8, 12, 16, 26, 30, 34] {
        for wrong in [0, u32::from(answer[at]) + 1, u32::MAX - 3] {
            let mut table = answer.clone();
            table[at..at + 4].copy_from_slice(&wrong.to_le_bytes());
            inputs.push((table, Protocol));
        }
    }
    let plans = [
        tentacle_dial(&["0.0.2"]),
        tentacle_listen("/p2p/1", &["0.0.2"]),
    ];
    let in_both_roles = |(hears, kind): (Vec<u8>, _)| {
        plans
            .clone()
            .map(|plan| fails(Part::Plain(plan), &[&hears], kind))
    };
    inputs.into_iter().flat_map(in_both_roles).collect()
}

/// The protocol, and its version if it has one.
pub fn describe(agreement: &Agreement) -> String {
    let words = [Some(agreement.protocol()), agreement.version()];
    words.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// All that a [`lazy`] dialer says at once.
pub fn opening() -> Vec<u8> {
    [HEADER, ECHO, PAYLOAD].concat()
}

/// A dialer of [`ECHO`] that does not wait for the confirmation.
pub fn lazy() -> Plan {
    dial(&["/echo/1.0.0"]).lazy()
}

/// All that a dialer of [`B`] says at once.
pub fn request() -> Vec<u8> {
    [HEADER, B, PAYLOAD].concat()
}

//! What the suites and the programs in `bin` share. `tests/README.md` is the map.

pub mod buffered_reads;
pub mod by_hand;
pub mod defaults;
pub mod echo;
pub mod examples;
pub mod handle_wire;
pub mod harness;
pub mod hoarder;
pub mod load;
pub mod negotiation;
pub mod pure_wire;
pub mod raw_http2;
pub mod raw_yamux;
pub mod runtime;

/// Compiles and runs the manual's snippets.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($name:ident: $path:literal,)*) => {$(
            #[doc = include_str!(concat!("../../", $path))]
            mod $name {}
        )*};
    }

    pages! {
        readme: "README.md",
        http2: "docs/http2.md",
        memory: "docs/memory.md",
        migrating: "docs/migrating.md",
        negotiation: "docs/negotiation.md",
        porting: "docs/porting.md",
        settings: "docs/settings.md",
        testing: "docs/testing.md",
    }
}

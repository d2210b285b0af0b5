use alloc::sync::Arc;
use alloc::vec::Vec;
use core::time::Duration;

use super::failure::Quoted;
use super::{multistream, tentacle};
use crate::error::{Error, ErrorKind};
use crate::settings;

/// One end's part in a negotiation. It is cheap to clone, and can be used any number of times.
///
/// A multistream-select name starts with `/`, has no newline and is at most 1,023 bytes long, which is what
/// every implementation takes.
#[derive(Clone, Debug)]
pub struct Plan {
    pub(super) role: Role,
    pub(super) protocols: Arc<[Entry]>,
    pub(super) is_lazy: bool,
    pub(super) asks_about_others: bool,
    pub(super) max_proposals: u32,
    pub(super) timeout: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Dial,
    Listen,
    List,
    TentacleDial,
    TentacleListen,
}

/// A protocol that a plan proposes or accepts.
#[derive(Debug)]
pub(super) struct Entry {
    pub(super) name: Arc<str>,
    /// Sorted bytewise, which tentacle's version selection relies on. Empty for multistream-select.
    pub(super) versions: Vec<Arc<str>>,
}

impl Plan {
    /// Proposes `candidates` by multistream-select, one at a time, until the listener takes one.
    ///
    /// # Errors
    /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) if there is no candidate, or a name is invalid.
    pub fn dial(candidates: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        let protocols = Entry::all_named(candidates)?;
        if protocols.is_empty() {
            return Err(Error::local(
                ErrorKind::InvalidSetting,
                "a dialer needs a candidate",
            ));
        }
        Ok(Self::new(Role::Dial, protocols))
    }

    /// Takes the first proposal that is among `names`, by multistream-select. They are also the answer to `ls`.
    ///
    /// # Errors
    /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) if a name is invalid.
    pub fn listen(names: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        Ok(Self::new(Role::Listen, Entry::all_named(names)?))
    }

    /// Asks a multistream-select listener for its names with `ls`, which Go's does not answer.
    pub fn list() -> Self {
        Self::new(Role::List, Arc::new([]))
    }

    /// Offers a protocol in one or more versions, by tentacle's protocol select.
    ///
    /// # Errors
    /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) if the name is empty, has no version, or takes over
    /// 16 KiB with its versions.
    pub fn tentacle_dial(
        name: &str,
        versions: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<Self, Error> {
        let protocol = Entry::versioned(name, versions)?;
        Ok(Self::new(Role::TentacleDial, Arc::new([protocol])))
    }

    /// Takes an offer of one of `protocols`, each a name and its versions, by tentacle's protocol select.
    /// Of the shared versions it picks the greatest by bytes, so `"9"` beats `"10"`.
    ///
    /// # Errors
    /// As for [`tentacle_dial`](Self::tentacle_dial), for each protocol.
    pub fn tentacle_listen<N: AsRef<str>, V: IntoIterator<Item: AsRef<str>>>(
        protocols: impl IntoIterator<Item = (N, V)>,
    ) -> Result<Self, Error> {
        let protocols = protocols
            .into_iter()
            .map(|(name, versions)| Entry::versioned(name.as_ref(), versions));
        Ok(Self::new(
            Role::TentacleListen,
            protocols.collect::<Result<_, _>>()?,
        ))
    }

    /// Has a dialer assume that its last candidate, or its only tentacle version, will be taken. That
    /// saves a round trip: the proposal leaves with the first write, or at the first read, flush or finish.
    ///
    /// Use it only for a name that the peer is known to take. A listener that refuses goes on to read
    /// the payload as further proposals, and may take one of those.
    #[must_use]
    pub fn lazy(mut self) -> Self {
        self.is_lazy = true;
        self
    }

    /// Has a multistream-select listener report a name that is not in its list as
    /// [`Step::Asked`](super::Step::Asked), and not refuse it. The async calls that take a predicate set this.
    #[must_use]
    pub fn ask_about_others(mut self) -> Self {
        self.asks_about_others = true;
        self
    }

    /// How many proposals and `ls` requests a listener answers; one more fails the negotiation. The
    /// default is 64.
    #[must_use]
    pub fn max_proposals(mut self, limit: u32) -> Self {
        self.max_proposals = limit;
        self
    }

    /// How long the whole negotiation may take. For a lazy dialer the time starts when the proposal leaves. The
    /// default is 10 s, as in libp2p and tentacle.
    ///
    /// # Errors
    /// [`InvalidSetting`](crate::ErrorKind::InvalidSetting) below 1 ms.
    pub fn timeout(mut self, timeout: Duration) -> Result<Self, Error> {
        self.timeout = settings::timeout("the negotiation's timeout", timeout)?;
        Ok(self)
    }

    fn new(role: Role, protocols: Arc<[Entry]>) -> Self {
        Self {
            role,
            protocols,
            is_lazy: false,
            asks_about_others: false,
            max_proposals: 64,
            timeout: Duration::from_secs(10),
        }
    }
}

impl Entry {
    fn all_named(names: impl IntoIterator<Item: AsRef<str>>) -> Result<Arc<[Self]>, Error> {
        let named = |name: &str| {
            multistream::check_name(name).map_err(|rule| invalid(name, rule))?;
            Ok(Self {
                name: name.into(),
                versions: Vec::new(),
            })
        };
        names.into_iter().map(|name| named(name.as_ref())).collect()
    }

    fn versioned(name: &str, versions: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        let mut versions: Vec<Arc<str>> = versions
            .into_iter()
            .map(|version| version.as_ref().into())
            .collect();
        versions.sort();
        versions.dedup();
        if name.is_empty() || versions.is_empty() {
            return Err(invalid(name, "is empty or has no version"));
        }
        if tentacle::message_len(name.as_bytes(), &versions) > tentacle::MAX_MESSAGE {
            return Err(invalid(name, "and its versions take more than 16 KiB"));
        }
        Ok(Self {
            name: name.into(),
            versions,
        })
    }
}

fn invalid(name: &str, rule: &str) -> Error {
    let reason = alloc::format!("the protocol name {} {rule}", Quoted(name.as_bytes()));
    Error::local(ErrorKind::InvalidSetting, reason)
}

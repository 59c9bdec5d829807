//! The events of a scenario, as users write them.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::choice::{choice, same_name};
use crate::placement::{CLIENTS, Client, ServerList};
use crate::units::{Duration, Rate};
use crate::{Error, Result};

choice! {
    /// What happens to the fleet.
    pub enum EventKind {
        /// Empty servers join the end of the list.
        Add = "add",
        /// Servers leave the list.
        Remove = "remove",
        /// Servers get new weights.
        Reweight = "reweight",
        /// Empty servers take the position, name and weight of others.
        Replace = "replace",
        /// The list becomes exactly `servers`.
        Deploy = "deploy",
        /// The application changes to another client, or other options.
        SwitchClient = "switch-client",
        /// Servers become unreachable, and keep their contents.
        Fail = "fail",
        /// Failed servers come back.
        Recover = "recover",
        /// Servers come back at once, empty.
        Restart = "restart",
        /// The request rate is multiplied for a time.
        Burst = "burst",
    }
}

choice! {
    /// How a change is carried out.
    pub enum Strategy {
        /// In one step.
        AllAtOnce = "all-at-once",
        /// One server at a time, or in `steps` groups.
        OneByOne = "one-by-one",
        /// By raising and lowering weights in `steps` steps.
        WeightSteps = "weight-steps",
        /// A miss reads the key's old server and fills the new one. Writes and deletes go to both.
        ReadOld = "read-old",
        /// The hottest keys are copied first, with writes and deletes going to both; then clients switch.
        CopyHot = "copy-hot",
        /// For `fail`: spare servers stand in, with a short TTL.
        SparePool = "spare-pool",
    }
}

/// Something that happens to the fleet or its traffic.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct FleetEvent {
    /// When, counted from the first request. It comes before the requests of that instant.
    pub at: Duration,
    /// What happens.
    pub kind: EventKind,
    /// The servers that it happens to, by address or name.
    pub servers: Option<ServerList>,
    /// For `replace`: the new addresses. By default they stay the same.
    pub by: Option<ServerList>,
    /// For `reweight`: the new weight, where `servers` does not give each its own.
    pub weight: Option<u32>,
    /// For `switch-client` and `deploy`: the new client, which starts from its own defaults.
    pub client: Option<String>,
    /// For `switch-client` and `deploy`: client options to set.
    pub options: Option<Map<String, Value>>,
    /// For `recover`: empty the servers before they come back.
    pub flush: Option<bool>,
    /// For `fail` and `recover`: how long clients take to notice. By default, no time.
    pub detection: Option<Duration>,
    /// How long a new list takes to reach every application host. By default, no time.
    pub rollout: Option<Duration>,
    /// The share of application hosts that ever get the new list. All by default.
    pub hosts: Option<f64>,
    /// How the change is carried out. All at once by default.
    pub strategy: Option<Strategy>,
    /// For `one-by-one` and `weight-steps`: how many steps. By default one for each server, or 4.
    pub steps: Option<u32>,
    /// For `one-by-one` and `weight-steps`: the time between steps. A minute by default.
    pub every: Option<Duration>,
    /// How long a `burst`, `read-old` or `copy-hot` lasts. By default the old servers are read to
    /// the end, and every key that moves is copied.
    pub duration: Option<Duration>,
    /// For `copy-hot`: the items copied each second. 10,000 by default.
    pub copy_rate: Option<Rate>,
    /// For `spare-pool`: how many spare servers there are. One by default.
    pub spares: Option<u32>,
    /// For `spare-pool`: the longest that a spare keeps an item. 10 s by default.
    pub spare_ttl: Option<Duration>,
    /// For `burst`: what the request rate is multiplied by.
    pub factor: Option<f64>,
    /// Client options may also stand beside `client`, as they do in a fleet.
    #[serde(flatten)]
    #[schemars(skip)]
    pub(super) others: Map<String, Value>,
}

impl FleetEvent {
    pub(super) fn strategy(&self) -> Strategy {
        self.strategy.unwrap_or(Strategy::AllAtOnce)
    }

    /// Refuses a field that this event would otherwise ignore.
    pub(super) fn check_fields(&self) -> Result<()> {
        use EventKind::*;
        use Strategy::*;
        let (kind, strategy) = (self.kind, self.strategy());
        let deploys = matches!(kind, Add | Remove | Reweight | Replace | Deploy | SwitchClient);
        let sets_client = matches!(kind, SwitchClient | Deploy);
        let in_steps = matches!(strategy, OneByOne | WeightSteps);
        let fields = [
            ("servers", self.servers.is_some(), !matches!(kind, SwitchClient | Burst)),
            ("by", self.by.is_some(), kind == Replace),
            ("weight", self.weight.is_some(), matches!(kind, Reweight | Add)),
            ("client", self.client.is_some(), sets_client),
            ("options", self.options.is_some(), sets_client),
            ("flush", self.flush.is_some(), kind == Recover),
            ("detection", self.detection.is_some(), matches!(kind, Fail | Recover)),
            ("rollout", self.rollout.is_some(), deploys),
            ("hosts", self.hosts.is_some(), deploys),
            (
                "strategy",
                strategy != AllAtOnce,
                if strategy == SparePool { kind == Fail } else { deploys },
            ),
            ("steps", self.steps.is_some(), in_steps),
            ("every", self.every.is_some(), in_steps),
            (
                "duration",
                self.duration.is_some(),
                kind == Burst || matches!(strategy, ReadOld | CopyHot),
            ),
            ("copy_rate", self.copy_rate.is_some(), strategy == CopyHot),
            ("spares", self.spares.is_some(), strategy == SparePool),
            ("spare_ttl", self.spare_ttl.is_some(), strategy == SparePool),
            ("factor", self.factor.is_some(), kind == Burst),
        ];
        if let Some((field, ..)) = fields.iter().find(|(_, given, applies)| *given && !applies) {
            return Err(Error::request(format!(
                "this does not apply to {kind} with strategy {strategy}"
            ))
            .in_field(field));
        }
        let is_option = |name: &str| {
            CLIENTS.iter().flat_map(Client::all_options).any(|option| same_name(option.name, name))
        };
        match self.others.keys().find(|name| !(sets_client && is_option(name))) {
            Some(name) => {
                Err(Error::unknown("field", name, fields.map(|field| field.0)).in_field(name))
            }
            None => Ok(()),
        }
    }
}

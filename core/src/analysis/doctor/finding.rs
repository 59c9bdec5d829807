//! Something that will hurt, with its evidence and its fix.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::choice::choice;
use crate::keys::key_text;
use crate::report::{Block, Listing, Passage, View, abridged, plural};

choice! {
    /// How much a finding matters.
    pub(crate) enum Severity {
        /// Worth knowing.
        Info = "info",
        /// The fleet behaves otherwise than it seems to, or will when it changes.
        Warning = "warning",
        /// Keys are lost or requests fail as things stand. The command exits with 1.
        Error = "error",
    }
}

choice! {
    /// The stable name of a kind of finding.
    pub(crate) enum FindingCode {
        /// Two services place the same keys on the same servers differently.
        PlacementDiffers = "placement_differs",
        /// Two services have only some of their servers in common.
        ServersDiffer = "servers_differ",
        /// Two lists are in different orders, and the client minds.
        OrderDiffers = "order_differs",
        /// Two lists spell or name a server differently, and the client minds.
        SpellingDiffers = "spelling_differs",
        /// Two lists give a server different weights, and the client minds.
        WeightsDiffer = "weights_differ",
        /// Two services send a key under different names.
        PrefixDiffers = "prefix_differs",
        /// Two clients cannot read some of each other's values.
        ValuesDiffer = "values_differ",
        /// One more server would move most keys.
        ModuloPlacement = "modulo_placement",
        /// The client takes no notice of the weights.
        WeightsIgnored = "weights_ignored",
        /// The key hash covers a sliver of the ring.
        NarrowHash = "narrow_hash",
        /// A server gets no keys.
        IdleServer = "idle_server",
        /// A server gets far more or less than its weight calls for.
        SkewedShare = "skewed_share",
        /// There are more servers than the client's ring can hold.
        TooManyServers = "too_many_servers",
        /// A server is listed more than once.
        DuplicateServer = "duplicate_server",
        /// A server is down, and its keys go nowhere.
        ServerDown = "server_down",
        /// The client builds another kind of ring than the one named.
        DistributionSwitched = "distribution_switched",
        /// A setting has no effect.
        IgnoredSetting = "ignored_setting",
        /// Zend's backend does not read `tcp_port`.
        IgnoredTcpPort = "ignored_tcp_port",
        /// A missing port means something other than 11211.
        UnexpectedPort = "unexpected_port",
        /// A key is empty, or holds a space, a control byte or another that the client refuses.
        IllegalKey = "illegal_key",
        /// A key is over 250 bytes.
        KeyTooLong = "key_too_long",
        /// Distinct keys end up as one.
        KeyCollision = "key_collision",
        /// One key is a large part of one server's load.
        HotKey = "hot_key",
        /// memcached reads a TTL over 30 days as a date.
        TtlTooLong = "ttl_too_long",
        /// A value is over the item limit.
        ValueTooLarge = "value_too_large",
        /// An item is a few bytes too large for the slab class below.
        SlabBoundary = "slab_boundary",
        /// Keys that are used together land apart.
        KeysApart = "keys_apart",
        /// A Redis collection is near the size at which its encoding changes.
        EncodingCliff = "encoding_cliff",
    }
}

/// Something that will hurt.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(super) struct Finding {
    /// What kind of finding it is.
    pub(super) code: FindingCode,
    /// How much it matters.
    pub(super) severity: Severity,
    /// The fleets or key families that it is about.
    pub(super) about: Vec<String>,
    /// What is wrong.
    pub(super) message: String,
    /// The figures behind that.
    pub(super) evidence: Map<String, Value>,
    /// What to do. Any lines after the first are in the client's own syntax.
    pub(super) fix: String,
}

impl FindingCode {
    pub(super) fn found(
        self,
        severity: Severity,
        message: impl Into<String>,
        fix: impl Into<String>,
    ) -> Finding {
        Finding {
            code: self,
            severity,
            about: vec![],
            message: message.into(),
            evidence: Map::new(),
            fix: fix.into(),
        }
    }
}

impl Finding {
    pub(super) fn with(mut self, name: &str, figure: impl Into<Value>) -> Self {
        self.evidence.insert(name.into(), figure.into());
        self
    }

    pub(super) fn about(self, subjects: &[&str]) -> Self {
        Self { about: subjects.iter().map(|&subject| subject.into()).collect(), ..self }
    }
}

/// Puts the gravest findings first.
pub(super) fn rank(findings: &mut [Finding]) {
    findings.sort_by_key(|finding| Reverse(finding.severity));
}

/// `1 error and 2 warnings`, or nothing if there is neither.
pub(super) fn tally(findings: &[Finding]) -> Option<String> {
    let counts = [Severity::Error, Severity::Warning].into_iter().filter_map(|severity| {
        let count = findings.iter().filter(|finding| finding.severity == severity).count();
        (count > 0).then(|| plural(count as u64, severity.name()))
    });
    Some(counts.collect::<Vec<_>>().join(" and ")).filter(|text| !text.is_empty())
}

/// Adds each finding and its fix to a view, which fails if any is an error.
pub(super) fn show(findings: &[Finding], view: &mut View) {
    view.failed = findings.iter().any(|finding| finding.severity == Severity::Error);
    for Finding { code, severity, about, message, fix, .. } in findings {
        let (advice, code_lines) = fix.split_once('\n').unwrap_or((fix, ""));
        let subjects =
            if about.is_empty() { String::new() } else { format!(" in {}", about.join(" and ")) };
        let title = format!("{severity}: {code}{subjects}");
        view.add(Block::Text(Passage {
            title,
            paragraphs: vec![message.clone(), format!("Fix: {advice}")],
        }));
        if !code_lines.is_empty() {
            view.add(Block::Code(Listing { title: String::new(), text: code_lines.into() }));
        }
    }
}

/// `a, b, c and 4 more`.
pub(super) fn some_of(names: &[String]) -> String {
    const SHOWN: usize = 3;
    match names.len().saturating_sub(SHOWN) {
        0 => names.join(", "),
        more => format!("{} and {more} more", names[..SHOWN].join(", ")),
    }
}

/// A key in quotes, cut short if it is long.
pub(super) fn quoted(key: &[u8]) -> String {
    format!("{:?}", abridged(&key_text(key), 48))
}

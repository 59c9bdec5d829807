//! The designs that come with memtwin. To add one, put its file here and its name in the list.

use crate::choice::same_name;

pub(crate) struct Preset {
    pub name: &'static str,
    pub text: &'static str,
}

macro_rules! presets {
    ($($name:literal,)+) => {
        &[$(Preset { name: $name, text: include_str!(concat!($name, ".toml")) }),+]
    };
}

pub(crate) static ALL: &[Preset] = presets![
    "profile-trigger",
    "member-trigger",
    "member-strict",
    "member-deferred",
    "member-repair",
    "member-repair-locking",
    "member-replicas",
    "member-replicas-gated",
    "member-outage",
    "member-fallback",
    "wiki-pages",
    "wiki-pages-reboot",
    "wiki-pages-shared-keys",
    "cache-aside",
    "cache-aside-early",
    "cache-aside-twice",
    "write-through",
    "write-through-early",
    "write-through-add",
    "cas",
    "lease",
    "lease-replica",
    "trigger-delete",
    "trigger-delete-locking",
    "notify",
    "cdc",
    "cdc-mirror",
];

pub(crate) fn find(name: &str) -> Option<&'static Preset> {
    ALL.iter().find(|preset| same_name(preset.name, name))
}

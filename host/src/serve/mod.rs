//! A memcached server over TCP, around the core's store.

use crate::cli::NativeCommand;

pub(crate) const COMMANDS: &[NativeCommand] = &[];

//! Recording a trace from running servers.

use crate::cli::NativeCommand;

pub(crate) const COMMANDS: &[NativeCommand] = &[];

//! The command line.

use std::ffi::OsString;

use memtwin_core::Result;

/// A command that needs the network, and so is not in the core's table of operations.
pub(crate) struct NativeCommand {
    pub(crate) name: &'static str,
    pub(crate) summary: &'static str,
    /// Takes the arguments after the command's name and returns the exit status.
    pub(crate) run: fn(Vec<OsString>) -> Result<u8>,
}

/// Runs the command line on `arguments`, which exclude the program's name, and returns its status.
pub fn main(arguments: Vec<OsString>) -> u8 {
    let commands = || crate::serve::COMMANDS.iter().chain(crate::capture::COMMANDS);
    let Some(command) =
        commands().find(|command| arguments.first().is_some_and(|word| word == command.name))
    else {
        commands().for_each(|command| eprintln!("{}: {}", command.name, command.summary));
        return 2;
    };
    (command.run)(arguments[1..].to_vec()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        2
    })
}

//! The tree of commands and its help.

use std::fmt::Write;

use anstyle::Style;
use clap::{Arg, ArgMatches, Command, value_parser};
use clap_complete::Shell;
use memtwin_core::operations::{self, Operation, TOPICS};

use super::flags::Flags;
use super::native_commands;

const HEADING: Style = Style::new().bold().underline();
const BOLD: Style = Style::new().bold();
/// The examples follow as part of the template, where clap does not wrap them.
const LAYOUT: &str = "{before-help}{usage-heading} {usage}\n\n{all-args}\n\n";
const COMPLETIONS: &str = "Print a shell's completion script";
/// Operations whose names start with this are subcommands of it.
const GROUP: &str = "sync";

pub(super) enum Chosen<'a> {
    Operation(&'static Operation, &'a ArgMatches),
    Completions(Shell),
}

/// Every command, with flags for the operations that `detailed` picks.
pub(super) fn tree(detailed: impl Fn(&Operation) -> bool) -> Command {
    let mut group = Command::new(GROUP).about("Whether a cache and its database stay in step");
    let mut root = Command::new("memtwin")
        .bin_name("memtwin")
        .no_binary_name(true)
        .version(env!("CARGO_PKG_VERSION"));
    for operation in operations::all() {
        let words = words(operation);
        let mut command = Command::new(words.rsplit(' ').next().unwrap_or_default().to_owned())
            .about(operation.summary);
        if detailed(operation) {
            let examples: String =
                operation.examples.iter().map(|example| format!("\n  {example}")).collect();
            command = Flags::of(operation)
                .add_to(command)
                .help_template(format!("{LAYOUT}{HEADING}Examples:{HEADING:#}{examples}"));
        }
        if words.contains(' ') {
            group = group.subcommand(command);
        } else {
            root = root.subcommand(command);
        }
    }
    let shell = Arg::new("shell").required(true).value_parser(value_parser!(Shell));
    root.subcommand(group.subcommand_required(true).arg_required_else_help(true))
        .subcommands(
            native_commands().map(|command| Command::new(command.name).about(command.summary)),
        )
        .subcommand(Command::new("completions").about(COMPLETIONS).arg(shell))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .max_term_width(120)
        .override_help(overview())
}

pub(super) fn chosen(matches: &ArgMatches) -> Chosen<'_> {
    let (mut path, mut matches) = (Vec::new(), matches);
    while let Some((word, inner)) = matches.subcommand() {
        path.push(word);
        matches = inner;
    }
    match operations::all().find(|operation| words(operation) == path.join(" ")) {
        Some(operation) => Chosen::Operation(operation, matches),
        None => Chosen::Completions(*matches.get_one("shell").expect("no other command is left")),
    }
}

fn words(operation: &Operation) -> String {
    match operation.name.split_once('_') {
        Some((GROUP, rest)) => format!("{GROUP} {}", rest.replace('_', "-")),
        _ => operation.name.replace('_', "-"),
    }
}

fn overview() -> String {
    let of_topic = |(topic, operations): &(&'static str, &[Operation])| {
        (*topic, operations.iter().map(|operation| (words(operation), operation.summary)).collect())
    };
    let natives = native_commands().map(|command| (command.name.to_owned(), command.summary));
    let others = natives.chain([("completions".to_owned(), COMPLETIONS)]).collect();
    let mut text = format!(
        "A twin of a memcached fleet: ask it before you deploy.\n\n{HEADING}Usage:{HEADING:#} memtwin COMMAND [OPTIONS]\n"
    );
    let topics: Vec<(&str, Vec<_>)> =
        TOPICS.iter().map(of_topic).chain([("Other", others)]).collect();
    for (topic, commands) in topics {
        let commands: String = commands
            .iter()
            .map(|(name, summary)| format!("  {BOLD}{name:14}{BOLD:#} {summary}\n"))
            .collect();
        write!(text, "\n{HEADING}{topic}:{HEADING:#}\n{commands}")
            .expect("a string takes any text");
    }
    text + "\n`memtwin COMMAND --help` gives a command's options and examples. The exit status is 1 when a check\nfinds something, and 2 for bad input.\n"
}

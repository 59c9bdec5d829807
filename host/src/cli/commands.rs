//! The tree of commands and its help.

use anstyle::Style;
use clap::{Arg, ArgMatches, Command, value_parser};
use clap_complete::Shell;
use memtwin_core::operations::{self, Operation, TOPICS};

use super::flags::Flags;
use super::{native_commands, output};
use crate::render::wrapped;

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
    let about = "Whether a cache and its database stay in step";
    let mut group = Command::new(GROUP).before_help(about).about(about);
    let mut root = Command::new("memtwin")
        .bin_name("memtwin")
        .no_binary_name(true)
        .version(env!("CARGO_PKG_VERSION"));
    for operation in operations::all() {
        let words = words(operation);
        let mut command = Command::new(words.rsplit(' ').next().unwrap_or_default().to_owned())
            .about(operation.summary);
        if detailed(operation) {
            command = with_examples(Flags::of(operation).add_to(command), operation.examples);
        }
        if words.contains(' ') {
            group = group.subcommand(command);
        } else {
            root = root.subcommand(command);
        }
    }
    let shell = Arg::new("shell").required(true).value_parser(value_parser!(Shell));
    let completions = with_examples(
        Command::new("completions").before_help(COMPLETIONS).about(COMPLETIONS).arg(shell),
        &["source <(memtwin completions bash)", "memtwin completions zsh > ~/.zfunc/_memtwin"],
    );
    let group = with_examples(group, &["memtwin sync show", "memtwin sync check cache-aside"]);
    root.subcommand(group.subcommand_required(true).arg_required_else_help(true))
        .subcommands(
            native_commands().map(|command| Command::new(command.name).about(command.summary)),
        )
        .subcommand(completions)
        .subcommand_required(true)
        .arg_required_else_help(true)
        .max_term_width(120)
        .override_help(overview())
}

fn with_examples(command: Command, examples: &[&str]) -> Command {
    command.help_template(format!("{LAYOUT}{}", listed(examples)))
}

fn listed(examples: &[&str]) -> String {
    format!("{HEADING}Examples:{HEADING:#}\n  {}", examples.join("\n  "))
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
    let width = output::terminal_width().map_or(100, usize::from);
    let mut text = wrapped("", "A twin of a memcached fleet: ask it before you deploy.", width)
        + &format!("\n{HEADING}Usage:{HEADING:#} memtwin COMMAND [OPTIONS]\n");
    let topics: Vec<(&str, Vec<_>)> =
        TOPICS.iter().map(of_topic).chain([("Other", others)]).collect();
    for (topic, commands) in topics {
        text += &format!("\n{HEADING}{topic}:{HEADING:#}\n");
        for (name, summary) in commands {
            text += &wrapped(&format!("  {BOLD}{name:14}{BOLD:#} "), summary, width);
        }
    }
    let examples = listed(&[
        "memtwin reshard --before a,b,c --after a,b,c,d --client gomemcache",
        "memtwin size --trace requests.csv --hit-ratio 0.95",
        "memtwin sync check cache-aside",
    ]);
    let more = "`memtwin COMMAND --help` gives a command's options and examples. The exit status is 1 \
        when a check finds something, and 2 for bad input.";
    format!("{text}\n{examples}\n\n{}", wrapped("", more, width))
}

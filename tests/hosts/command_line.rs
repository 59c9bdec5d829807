use std::io::{Read, Write};
use std::path::Path;
use std::process::Stdio;

use memtwin_core::operations;
use memtwin_tests::{memtwin_command, run};
use serde_json::{Value, json};

struct Ran {
    status: i32,
    out: String,
    errors: String,
}

fn memtwin(folder: &Path, line: &str, input: &str) -> Ran {
    let mut command = memtwin_command();
    command.current_dir(folder).args(line.split(' '));
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    // A command that reads nothing may have gone already.
    child.stdin.take().unwrap().write_all(input.as_bytes()).ok();
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran {
        status: output.status.code().unwrap(),
        out: text(output.stdout),
        errors: text(output.stderr),
    }
}

fn report(folder: &Path, line: &str, input: &str) -> Value {
    let ran = memtwin(folder, &format!("{line} --json"), input);
    serde_json::from_str(&ran.out).expect(&ran.errors)
}

#[test]
fn flags_files_and_standard_input_spell_the_same_request() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    std::fs::create_dir(folder.path().join("in")).unwrap();
    write("in/keys.txt", "\u{feff}k1\r\n\r\nk2");
    write("in/servers.txt", "a\nb:11212:2\n");
    write(
        "in/ask.toml",
        "keys = 'keys.txt'\n[fleet]\nfile = 'servers.txt'\nclient = 'dalli'\nprefix = '7'\n",
    );
    let expected = run(
        "locate",
        json!({"fleet": {"servers": "a b:11212:2", "client": "dalli", "prefix": "7"}, "keys": ["k1", "k2"]}),
    );
    for line in [
        "locate k1 k2 --servers a,b:11212:2 --client dalli --prefix 7",
        "locate --fleet in/servers.txt --client DALLI --prefix 7 --keys in/keys.txt",
        "locate --servers a,b:11212:2 --client dalli --prefix 7",
        "locate in/ask.toml",
    ] {
        assert_eq!(report(folder.path(), line, "k1\nk2\n"), expected, "{line}");
    }
}

#[test]
fn a_flag_can_apply_to_one_fleet_of_two() {
    let line = "compare --servers a,b,c --client pylibmc --b-client node-memcached --a-distribution ketama-weighted";
    assert_eq!(report(Path::new("."), line, "")["differing"], 0);
}

#[test]
fn errors_name_the_place_and_leave_an_old_page_alone() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("ask.toml"), "[fleet]\nservers = 'a'\nclient = 'dali'\n")
        .unwrap();
    std::fs::write(folder.path().join("page.html"), "old").unwrap();
    let ran = memtwin(folder.path(), "spread ask.toml --html page.html", "");
    assert_eq!((ran.status, ran.out.as_str()), (2, ""));
    assert_eq!(
        ran.errors,
        "error: ask.toml, line 3, fleet.client: unknown client \"dali\"; did you mean \"dalli\"?\n"
    );
    assert_eq!(std::fs::read_to_string(folder.path().join("page.html")).unwrap(), "old");
    for name in ["servrs.txt", "Fleet.CSV", ".env.local", "conf/fleet", r"C:\fleet"] {
        let mistyped =
            memtwin(folder.path(), &format!("spread --servers {name} --client dalli"), "");
        assert!(mistyped.errors.starts_with(&format!("error: {name}, fleet: ")), "{name}");
    }
}

#[test]
fn a_flags_value_does_not_nest_without_end() {
    let line = format!("replay --workload {}", "a=".repeat(15_000));
    let ran = memtwin(Path::new("."), &line, "");
    assert!(ran.status == 2 && ran.errors.contains("unknown field \"a\""), "{:.200}", ran.errors);
}

#[test]
fn a_key_cannot_drive_the_terminal() {
    let ran = memtwin(Path::new("."), "locate --servers a --client dalli", "\u{1b}[2Jk\nother\n");
    assert!(ran.out.contains("\\u{1b}[2Jk") && !ran.out.contains('\u{1b}'), "{}", ran.out);
    let ran = memtwin(Path::new("."), "locate --servers a --client dalli --json", "\u{9b}2Jk\n");
    assert!(ran.out.contains(r#""key": "\u009b2Jk""#), "{}", ran.out);
}

#[test]
fn one_long_key_or_name_does_not_widen_every_row() {
    let keys = "\u{1b}".repeat(30_000) + "\nother\n";
    let ran = memtwin(Path::new("."), "locate --servers a --client dalli --explain=no", &keys);
    assert!(ran.out.contains('…') && ran.out.lines().all(|line| line.chars().count() < 450));
    let config = format!("upstream {} {{ server a:1; }}", "u".repeat(70_000));
    assert_eq!(memtwin(Path::new("."), "import -", &config).status, 0);
}

#[test]
fn colour_shows_only_where_it_is_wanted() {
    let has_colour = |variables: &[&str]| {
        let mut command = memtwin_command();
        command.arg("clients").env_clear().envs(variables.iter().map(|name| (name, "1")));
        command.output().unwrap().stdout.contains(&0x1b)
    };
    let cases: [&[&str]; 3] = [&[], &["CLICOLOR_FORCE"], &["CLICOLOR_FORCE", "NO_COLOR"]];
    assert_eq!(cases.map(has_colour), [false, true, false]);
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let mut command = memtwin_command();
    command.args(["generate", "--requests", "100000000", "--output", "-"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(0), &[][..]));
}

#[test]
fn every_command_has_help_with_examples_and_completes() {
    let completions = memtwin(Path::new("."), "completions bash", "").out;
    for operation in operations::all() {
        let words = operation.name.replacen("sync_", "sync ", 1).replace('_', "-");
        let help = memtwin(Path::new("."), &format!("{words} --help"), "");
        assert!(
            help.status == 0 && help.out.contains(&format!("memtwin {words}")),
            "{words}: {}",
            help.errors
        );
        assert!(help.out.contains(operation.examples[0]));
        assert!(completions.contains(words.rsplit(' ').next().unwrap()));
    }
    for line in [
        "--help",
        "sync --help",
        "completions --help",
        "help serve",
        "help capture",
        "help sync show",
    ] {
        assert!(memtwin(Path::new("."), line, "").out.contains("Examples:"), "{line}");
    }
}

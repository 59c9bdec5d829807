//! Real programs against `memtwin serve`. The Python and Node clients are in the bindings' tests.

use std::process::Command;

use memtwin_tests::{Memcached, in_repository, program};

use crate::support::Twin;

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into();
    assert!(output.status.success(), "{text}");
    text
}

#[test]
fn memccapable_passes_all_its_tests() {
    let Some(memccapable) = program("memccapable", "libmemcached-tools") else { return };
    let twin = Twin::start(&[]);
    let port = twin.address().port().to_string();
    let report =
        output_of(Command::new(memccapable).args(["-h", "127.0.0.1", "-t", "30", "-p", &port]));
    assert_eq!(report.matches("[pass]").count(), 54, "{report}");
}

#[test]
fn both_php_extensions_see_what_they_see_on_the_real_server() {
    let Some(php) = program("php", "php-cli php-memcache php-memcached") else { return };
    for client in ["memcache", "memcached-text", "memcached-binary"] {
        let Some(real) = Memcached::start(&[]) else { return };
        let twin = Twin::start(&[]);
        let [expected, seen] = [real.address, twin.address()].map(|address| {
            let script = in_repository("tests/store/client.php");
            output_of(Command::new(&php).arg(script).args([client, &address.port().to_string()]))
        });
        assert!(expected.contains("alice") && expected.lines().count() > 15, "{expected}");
        assert_eq!(seen, expected, "{client}");
    }
}

//! Configurations: the samples, longer files, and what must be refused.

use memtwin_core::placement::Fleet;
use memtwin_core::placement::import::Config;
use memtwin_core::{Code, Host, Result};
use memtwin_tests::{in_repository, read_json, run};
use proptest::prelude::*;
use serde_json::{Value, json};

fn sample(name: &str) -> String {
    std::fs::read_to_string(in_repository("tests/doctor/fleets").join(name)).expect(name)
}

fn sample_names() -> Vec<String> {
    read_json("tests/doctor/fleets/expected.json").as_object().unwrap().keys().cloned().collect()
}

fn import(text: &str) -> Value {
    run("import", json!({ "file": { "text": text } }))
}

fn fleet(description: Value) -> Result<Fleet> {
    Fleet::from_description(description, &Host::default())
}

/// Each pool as `name: client (options): entries`, or `name: problem`.
fn pools(text: &str) -> Vec<String> {
    let line = |pool: &Value| {
        let name = pool["name"].as_str().unwrap();
        if let Some(problem) = pool["problem"].as_str() {
            return format!("{name}: {problem}");
        }
        let entry = |server: &Value| {
            let down = if server["down"] == true { " down" } else { "" };
            format!(
                "{}:{}:{}{down}",
                server["host"].as_str().unwrap(),
                server["port"],
                server["weight"]
            )
        };
        let entries: Vec<String> = pool["servers"].as_array().unwrap().iter().map(entry).collect();
        let client =
            fleet(pool["fleet"].clone()).map_or("?".into(), |fleet| fleet.client_summary());
        format!("{name}: {client}: {}", entries.join(" "))
    };
    import(text)["pools"].as_array().unwrap().iter().map(line).collect()
}

/// A reported server in the shape of expected.json.
fn as_expected(server: &Value) -> Value {
    if server["port"] == 0 {
        return json!({ "socket": server["host"] });
    }
    let mut shown = json!({ "host": server["host"], "port": server["port"] });
    for (field, present) in [
        ("weight", server["weight_written"] == true),
        ("port_written", server["port_written"] == false),
        ("name", !server["name"].is_null()),
        ("ip", !server["ip"].is_null()),
    ] {
        if present {
            shown[field] = server[field].clone();
        }
    }
    shown
}

#[test]
fn every_sample_gives_its_expected_pools() {
    let all = read_json("tests/doctor/fleets/expected.json");
    assert_eq!(sample_names().len(), 17);
    for (file, expected) in all.as_object().unwrap() {
        let report = import(&sample(file));
        let found = report["pools"].as_array().unwrap();
        let names: Vec<&str> = found.iter().map(|pool| pool["name"].as_str().unwrap()).collect();
        assert!(expected["pools"].as_object().unwrap().keys().eq(&names), "{file}: {names:?}");
        for (name, pool) in names.into_iter().zip(found) {
            let own = |field: &str| expected[field].get(name).unwrap_or(&expected[field]).clone();
            let servers: Value =
                pool["servers"].as_array().unwrap().iter().map(as_expected).collect();
            assert_eq!(servers, own("pools"), "{file}");
            assert_eq!(pool["client"], own("client"), "{file}");
            assert_eq!(pool["problem"], Value::Null, "{file}");
            let mut options = pool["options"].clone();
            if file.starts_with("session-") {
                // These are held against the real session handlers in real_php.rs.
                let measured = ["prefix", "servers_first", "sessions"];
                options
                    .as_object_mut()
                    .unwrap()
                    .retain(|name, _| !measured.contains(&name.as_str()));
            }
            assert_eq!(
                options,
                Some(own("options")).filter(Value::is_object).unwrap_or(json!({})),
                "{file}"
            );
        }
        let warnings = expected["warnings"].as_array().map_or(0, Vec::len);
        assert_eq!(report["warnings"].as_array().unwrap().len(), warnings, "{file}");
    }
}

#[test]
fn samples_read_alike_however_they_were_saved() {
    for name in sample_names() {
        let text = sample(&name).replace("\r\n", "\n");
        let saved = [
            format!("\u{feff}{}", text.replace('\n', "\r\n")),
            format!("\n\n{}", text.replace('\n', "  \n\n")),
            text.trim_end().to_owned(),
        ];
        saved.iter().for_each(|variant| assert_eq!(pools(variant), pools(&text), "{name}"));
    }
}

#[test]
fn a_fleet_takes_its_pool_client_and_options() {
    let config = sample("twemproxy.yml");
    let chosen = fleet(json!({ "config": config, "pool": "fragments", "hash": "crc32a" })).unwrap();
    assert_eq!(chosen.to_string(), "twemproxy (distribution=modula, hash=crc32a) on 2 servers");
    let unnamed = fleet(json!({ "config": config })).unwrap_err();
    assert!(unnamed.reason().ends_with("name one of sessions, fragments"), "{unnamed}");
    assert_eq!(
        fleet(json!({ "config": sample("comma.txt") })).unwrap_err().field(),
        Some("client")
    );
    let other =
        fleet(json!({ "config": sample("django-settings.py"), "client": "dalli" })).unwrap();
    assert_eq!(other.client_summary(), "dalli (key_prefix=shop:1:)");
}

#[test]
fn php_is_followed_through_variables_and_classes() {
    let text = r#"<?php
declare(strict_types=1);
namespace App;
define('FIRST', 'a.example');
/* $m->addServer('commented', 1); */
final class Cache {
    private const PORT = 11212;
    private ?\Memcached $pool = null;
    public function __construct(array $ignored = [], ?string $id = null) {
        $servers = [[FIRST, 11211, 2]];
        $servers[] = array('b' . '.example', self::PORT);
        $this->pool = new \Memcached($id ?? "it's");
        if (!count($this->pool->getServerList())) {
            $this->pool->addServers($servers);
            $this->pool->setOptions([\Memcached::OPT_DISTRIBUTION => \Memcached::DISTRIBUTION_CONSISTENT,
                \Memcached::OPT_HASH => \Memcached::HASH_CRC, \Memcached::OPT_COMPRESSION => getenv('Z')]);
        }
        $gearman = new GearmanClient();
        $gearman->addServer('jobs.example', 4730);
        $note = <<<TEXT
            don't $this->pool->addServer('quoted', 1);
            TEXT;
    }
}
ini_set('memcache.hash_strategy', 'standard');
if (class_exists('Memcache')) { $old = new Memcache(); $old->addServer(host: 'c.example', weight: 4); }
"#;
    assert_eq!(
        pools(text),
        [
            "pool: php-memcached (distribution=consistent, hash=crc, servers_first=true): a.example:11211:2 b.example:11212:1",
            "old: php-memcache (strategy=standard): c.example:11211:4",
        ]
    );
}

#[test]
fn frameworks_settings_yield_only_their_memcached_servers() {
    let laravel = "<?php use Illuminate\\Support\\Str; return ['default' => env('CACHE', 'file'), 'stores' => [
        'redis' => ['driver' => 'redis', 'servers' => [['host' => 'r', 'port' => 6379]]],
        'main' => ['driver' => 'memcached', 'options' => [Memcached::OPT_LIBKETAMA_COMPATIBLE => true],
            'servers' => [['host' => 'a', 'port' => 11211, 'weight' => 100]]]]];";
    assert_eq!(
        pools(laravel),
        ["default: php-memcached (distribution=ketama-weighted): a:11211:100"]
    );
    let wordpress = "<?php $db = ['host' => 'db']; $memcached_servers = ['default' => ['a:1', 'b:2'], 'users' => ['c:3']];";
    assert_eq!(pools(wordpress), ["default: ?: a:1:1 b:2:1", "users: ?: c:3:1"]);
    let compose = "services:\n  web:\n    environment:\n      MEMCACHE_SERVERS: a:1,b:2\n";
    assert_eq!(pools(compose), ["default: ?: a:1:1 b:2:1"]);
    assert_eq!(pools(r#"["a:1", {"host": "b", "weight": 3}]"#), ["default: ?: a:1:1 b:11211:3"]);
}

#[test]
fn django_settings_are_read_among_other_code() {
    let text = r#""""Settings. CACHES = 'not this'"""
import os
DEBUG = os.environ.get("DEBUG") == "1"
if DEBUG:
    LOGGING = {k: v for k, v in X.items()}
else:
    NAME = f"{DEBUG!r}'s"
NODES = ["a:11211:2"] + ["b:11211"]
CACHES: dict = {
    "files": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache", "LOCATION": os.getcwd()},
    "default": dict(
        BACKEND="django.core.cache.backends.memcached." "PyLibMCCache",
        LOCATION=NODES,  # the fleet
        OPTIONS={"binary": True, "behaviors": {"ketama_weighted": True, "ketama": True}},
        TIMEOUT=60 * 60,
    ),
}
CACHES["default"]["VERSION"] = 3
"#;
    assert_eq!(
        pools(text),
        ["default: pylibmc (distribution=ketama-weighted, key_prefix=:3:): a:11211:2 b:11211:1"]
    );
}

#[test]
fn postgresql_nginx_and_zend_sections() {
    let postgresql = "shared_buffers = 128MB\t# min 128kB\n#pgmemcache.default_servers = 'old'\n\
        pgmemcache.default_behavior 'BINARY_PROTOCOL:1,KETAMA_WEIGHTED:1'\n\
        pgmemcache.default_servers = 'a:11211:2, b' # the fleet\n";
    assert_eq!(
        pools(postgresql),
        ["default: pgmemcache (distribution=ketama-weighted): a:11211:2 b:11211:1"]
    );
    let nginx = "http {\n upstream app { server x:80; server y:80; }\n upstream cache {\n hash $memcached_key consistent;\n\
        server a:11211 weight=2 max_fails=1; # server z:1;\n server b:11211 down;\n server c; }\n\
        server { location / { set $memcached_key \"${uri};x\"; memcached_pass cache; } } }";
    assert_eq!(pools(nginx), ["cache: nginx (consistent=true): a:11211:2 b:11211:1 down c:80:1"]);
    assert_eq!(import(nginx)["pools"][0]["notes"][1]["code"], "unexpected_port");
    let zend = "[production]\ncache.backend.name = Libmemcached\ncache.frontend.options.cache_id_prefix = \"p_\" ; ours\n\
        cache.backend.options.servers.0.host = a\nlog.backend.name = File\n\
        [staging : production]\ncache.backend.options.servers.0.port = 11212\n[testing : production]\nx = 1\n";
    let client = "php-memcached (distribution=ketama-weighted, key_prefix=p_)";
    assert_eq!(
        pools(zend),
        [format!("cache: {client}: a:11211:1"), format!("staging.cache: {client}: a:11212:1")]
    );
}

#[test]
fn environment_files_and_inventories() {
    let env = "export DOMAIN=example\nMEMCACHED_HOST=a.${DOMAIN} # main\nMEMCACHED_PORT=11212\n\
        MEMCACHED_PASSWORD=secret\nCACHE_URL='memcached://user:secret@b:1?weight=2'\n";
    assert_eq!(pools(env), ["MEMCACHED_HOST: ?: a.example:11212:1", "CACHE_URL: ?: b:1:2"]);
    assert!(!import(env).to_string().contains("secret"));
    for table in
        ["Our fleet\n\nHost;Port;Weight\n\"a\";1;2\nb;;\n", "weight,host,port\n2,a,1\n,b\n"]
    {
        assert_eq!(pools(table), ["default: ?: a:1:2 b:11211:1"]);
    }
    let aliases = "a: &base\n  listen: x:1\n  hash: md5\n  servers: [h:1:1]\nb:\n  <<: *base\n  hash: murmur\n";
    assert_eq!(
        pools(aliases),
        ["a: twemproxy (hash=md5): h:1:1", "b: twemproxy (hash=murmur): h:1:1"]
    );
}

#[test]
fn inventories_read_as_spreadsheets_save_them() {
    for table in [
        "sep=;\nhost;port;weight\na;1;2\nb;11211;1\n",
        "Exported: 12:30\nHost name,IP,Port,Weight\na,10.0.0.1,1.0,2E+00\nb,10.0.0.2,,\n",
        "rack,host,port,weight\n\"top, \"\"left\"\"\",a,1,2\n,b,,\n",
        "HOST  PORT   WEIGHT\na     1      2\nb     11211  1\n",
        "| host | port | weight |\n|---|---|---|\n| a | 1 | 2 |\n| b | | |\n",
    ] {
        assert_eq!(pools(table), ["default: ?: a:1:2 b:11211:1"], "{table}");
    }
    assert_eq!(
        import("host,weigth\na,2\n")["assumptions"],
        json!(["These columns do not affect placement: weigth."])
    );
}

#[test]
fn comments_marks_and_passwords_are_no_part_of_a_list() {
    for text in [
        "\u{feff}a:1\r\n\u{feff}b:2\r\n",
        "; old:1\na:1\n// older:1\nb:2\n",
        "--SERVER=a:1 # the first\n--SERVER=b:2\n",
        "MEMCACHIER_SERVERS=user:secret@a:1,user:secret@b:2\n",
    ] {
        assert_eq!(pools(text), ["default: ?: a:1:1 b:2:1"], "{text}");
    }
    assert_eq!(pools("a:1\nserver\nb:2\n"), ["default: ?: a:1:1 server:11211:1 b:2:1"]);
}

#[test]
fn what_is_no_server_is_refused_with_its_line() {
    for text in [
        "\nProduction\na:1\n",
        "\n[cache]\na:1\n",
        "a:1\nb:1 // the second\n",
        "a:1\n“b”\n",
        "a:1\nb\u{200b}:1\n",
        "a:1\nb 11211\n",
        "host,port\nTotal,11211\n",
        "host,port\na,\"1\n",
        "host,weight\na,0\n",
        "host,weight\na,1.5\n",
        "upstream u { hash $k;\nserver a:1 weight=0; }",
    ] {
        let error = fleet(json!({ "config": text, "client": "jump" })).expect_err(text);
        assert_eq!(error.line(), Some(2), "{text}: {error}");
    }
    let error = fleet(json!({ "servers": "a 11211", "client": "jump" })).unwrap_err();
    assert_eq!(error.field(), Some("servers[1]"));
    let php = "<?php $m = new Memcached; $m->addServer('a', 1, 0);";
    assert_eq!(pools(php), ["default: php-memcached: a:1:1"]);
}

#[test]
fn what_is_computed_is_refused_with_its_line() {
    let php = |rest: &str| format!("<?php $m = new Memcached; $m->addServer('a', 1);\n{rest}");
    let django = |rest: &str| {
        format!(
            "CACHES = {{'default': {{'BACKEND': 'x.PyMemcacheCache', 'LOCATION': ['a:1']}}}}\n{rest}"
        )
    };
    let location = |value: &str| {
        format!("CACHES = {{'default': {{'BACKEND': 'x.PyMemcacheCache',\n'LOCATION': {value}}}}}")
    };
    let texts = [
        php("$m->addServer(getenv('H'), 1);"),
        php("$m->addServer(\"cache-$i\", 1);"),
        php("$m->addServer(HOST, 1);"),
        php("$m->addServer('b', 11210 + 1);"),
        php("if ($big) $m->addServer('b', 1);"),
        php("if ($big): $m->addServer('b', 1); endif;"),
        php("for ($i = 0; $i < 2; $i++) { $m->addServer('b', 1); }"),
        php("$h = 'x'; foreach ($all as $h) { $m->addServer($h, 1); }"),
        php("$s = [['b', 1]]; if ($big) { $s[] = ['c', 1]; } $m->addServers($s);"),
        php("$s = [['b', 1]]; array_push($s, ['c', 1]); $m->addServers($s);"),
        php("$m->addServers([['b', 1], ...$more]);"),
        "<?php return ['servers' => [['host' => 'a'],\n['host' => env('H', '127.0.0.1')]]];".into(),
        django("CACHES['default']['LOCATION'].append(extra)"),
        django("CACHES['default']['LOCATION'] += more"),
        django("if DEBUG: CACHES = {}"),
        django("CACHES.update(local)"),
        location("os.environ['H'].split(',')"),
        location("['a:1', f'{host}:1']"),
        location("['c%d:1' % n for n in range(3)]"),
        location("['a:1'] if DEBUG else ['b:1']"),
        "A=1\nMEMCACHE_SERVERS=a:1,${OTHER}".into(),
        "session.save_handler = memcached\nsession.save_path = \"a:1,${OTHER}\"".into(),
        "c.backend.options.servers.0.host = a\nc.backend.options.servers.1.host = CACHE_HOST"
            .into(),
        "{\"pools\": {\"a\": {\"servers\": [\"a:1\",\n\"%host%:1\"]}}}".into(),
        "a: {hash: md5, servers: ['a:1:1',\n  '{{ host }}:1:1']}\nb:\n".into(),
        "upstream a { hash $k; server a:1;\ninclude more.conf; }".into(),
    ];
    for text in texts {
        let error = fleet(json!({ "config": text, "client": "jump" })).expect_err(&text);
        assert!(
            error.reason().contains("at run time") && error.line() == Some(2),
            "{text}: {error}"
        );
    }
}

#[test]
fn an_option_that_the_file_computes_can_be_given() {
    let config = "CACHES = {'default': {'BACKEND': 'x.PyMemcacheCache', 'LOCATION': 'a:1',\n'KEY_PREFIX': SITE}}";
    let error = fleet(json!({ "config": config })).unwrap_err();
    assert_eq!((error.field(), error.line()), (Some("key_prefix"), Some(2)));
    assert!(fleet(json!({ "config": config, "key_prefix": "x:1:" })).is_ok());
}

#[test]
fn unclear_and_truncated_files_are_refused() {
    let refusals = [
        ("Our cache servers\na:1\n", Code::MalformedInput),
        ("a 11211\n", Code::InvalidValue),
        ("APP_ENV=production\n", Code::MalformedInput),
        ("CONFIG cluster 0 9\n1\na|1.1.1.1|112", Code::TruncatedInput),
        ("<?php $m->addServers([['a', 1],", Code::TruncatedInput),
    ];
    for (text, code) in refusals {
        assert_eq!(Config::parse(text).unwrap_err().code(), code, "{text}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(3000))]

    #[test]
    fn a_damaged_sample_gives_valid_servers_or_an_error(
        name in prop::sample::select(sample_names()),
        edits in prop::collection::vec((any::<prop::sample::Index>(), 0..4_usize, "[\\[\\](){}'\"$:;,=#é\\\\\n <>?*&|.-]{0,3}"), 1..5),
    ) {
        let mut text: Vec<char> = sample(&name).chars().collect();
        for (at, removed, added) in edits {
            let at = at.index(text.len());
            text.splice(at..text.len().min(at + removed), added.chars());
        }
        for pool in Config::parse(&String::from_iter(text)).map_or(vec![], |config| config.pools) {
            for listed in pool.servers {
                prop_assert_eq!(listed.server.clone().checked(), Ok(listed.server));
            }
        }
    }
}

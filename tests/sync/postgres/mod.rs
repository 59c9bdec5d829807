//! The SQL in `examples/postgres`, on a real PostgreSQL that writes to `memtwin serve`.

mod servers;

use std::collections::HashMap;
use std::sync::atomic::Ordering::SeqCst;

use memtwin_tests::in_repository;
use serde_json::{Value, json};

use crate::{check, list};
use servers::{Cache, Connection, Link, Postgres, wait_until};

struct System {
    admin: Connection,
    actors: HashMap<String, Connection>,
    postgres: Postgres,
    link: Link,
    cache: Cache,
}

impl System {
    fn start() -> Option<Self> {
        let cache = Cache::new();
        let link = Link::to(&cache);
        let postgres = Postgres::start(&link)?;
        let mut admin = postgres.connect();
        for file in ["profile", "member", "repair"] {
            admin.run(
                &std::fs::read_to_string(in_repository(&format!("examples/postgres/{file}.sql")))
                    .unwrap(),
            );
        }
        Some(Self { admin, actors: HashMap::new(), postgres, link, cache })
    }

    fn reset(&mut self, table: &str, state: &Value) {
        self.actors.clear();
        self.cache.stop();
        self.cache.start();
        self.admin.run(&format!("SET session_replication_role = replica; DELETE FROM {table}"));
        for (id, row) in state["rows"].as_object().unwrap() {
            self.admin.run(&insert(table, id, row));
        }
        for (key, value) in state["cache"].as_object().unwrap() {
            let value = value.as_str().unwrap();
            self.cache.ask(&format!("set {key} 0 0 {}\r\n{value}", value.len()));
        }
    }

    fn actor(&mut self, name: &str) -> &mut Connection {
        self.actors.entry(name.into()).or_insert_with(|| self.postgres.connect())
    }

    fn play(&mut self, table: &str, step: &Value) {
        let (id, key) = (&step["id"], step["key"].as_str().unwrap_or_default());
        let sql = match step["op"].as_str().unwrap() {
            "evict" => return drop(self.cache.ask(&format!("delete {key}"))),
            "expire" => return drop(self.cache.ask(&format!("touch {key} -1"))),
            "cache_stop" => return self.cache.stop(),
            "cache_start" => return self.cache.start(),
            op @ ("link_down" | "link_up") => {
                return self.link.down.store(op == "link_down", SeqCst);
            }
            op @ ("begin" | "commit" | "rollback") => op.into(),
            "insert" => insert(table, &id.to_string(), &step["row"]),
            "update" => {
                let (column, value) = step["set"].as_object().unwrap().iter().next().unwrap();
                let role = if step["triggers"] == false { "replica" } else { "origin" };
                format!(
                    "SET session_replication_role = {role}; UPDATE {table} SET {column} = {value} WHERE id = {id}"
                )
            }
            // With one row, an upload that pauses after its snapshot is an upload on an old snapshot.
            "upload_start" => "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1".into(),
            "upload_next" => "SELECT upload_members(); COMMIT".into(),
            op => panic!("no way to play {op}"),
        };
        self.actor(step["actor"].as_str().unwrap()).run(&sql);
    }

    fn rows(&mut self, table: &str) -> Value {
        let sql = format!(
            "SELECT coalesce(jsonb_object_agg(id, to_jsonb(t) - 'id'), '{{}}') FROM {table} t"
        );
        serde_json::from_str(&self.admin.run(&sql)).unwrap()
    }

    fn cached(&self) -> Value {
        let entry =
            |lines: &[String]| (lines[0].split(' ').nth(1).unwrap().to_owned(), lines[1].clone());
        self.cache
            .ask("get 1 2 3")
            .map_or(Value::Null, |lines| lines.chunks_exact(2).map(entry).collect())
    }
}

fn insert(table: &str, id: &str, row: &Value) -> String {
    format!(
        "INSERT INTO {table} SELECT {id}, active, name, num, note FROM jsonb_populate_record(NULL::{table}, '{row}')"
    )
}

#[test]
fn the_checks_counterexamples_happen_on_the_real_system() {
    let Some(mut system) = System::start() else { return };
    let mut lasting = 0;
    for (design, table) in [("profile-trigger", "profiles"), ("member-trigger", "members")] {
        let faults = ["rollback", "lost_write", "evict", "restart", "bypass"]
            .map(|fault| json!({fault: {}}));
        for faults in faults.into_iter().chain([json!({})]) {
            for anomaly in list(&check(design, faults)["anomalies"]) {
                system.reset(table, &anomaly["initial"]);
                for step in list(&anomaly["steps"]) {
                    system.play(table, step);
                    assert_eq!(
                        (&system.rows(table), &system.cached()),
                        (&step["rows"], &step["cache"]),
                        "{design}: {step}"
                    );
                }
                lasting += usize::from(anomaly["lifetime"] != "passing");
            }
        }
    }
    assert!(lasting >= 20, "{lasting}");
}

#[test]
fn the_repair_job_waits_for_writers_and_ends_every_divergence() {
    let Some(mut system) = System::start() else { return };
    let row = |active| json!({"active": active, "name": "ann", "num": 1, "note": null});
    let rows = json!({"1": row(true), "2": row(false), "3": row(true)});
    system.reset("members", &json!({"rows": rows, "cache": {"1": "1:ann:", "2": "1:ann:"}}));
    system.actor("writer").run("BEGIN; UPDATE members SET num = 2 WHERE id = 1");
    system.actor("job").send("CALL repair_members()");
    wait_until("the job to block", || {
        system.admin.run("SELECT count(*) FROM pg_locks WHERE NOT granted") == "1"
    });
    system.actor("writer").run("COMMIT");
    system.actor("job").run("");
    assert_eq!(system.cached(), json!({"1": "2:ann:", "3": "1:ann:"}));
}

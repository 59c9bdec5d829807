//! Random scenarios, against a model with a map for each server and no eviction.

use std::collections::HashMap;

use memtwin_core::placement::Fleet;
use memtwin_core::request::parse;
use memtwin_tests::run;
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::column;

const CLIENTS: [&str; 5] = ["php-memcache", "dalli", "pylibmc", "pymemcache", "python-memcached"];
const SECONDS: u64 = 60;

#[derive(Default)]
struct Naive {
    client: &'static str,
    list: Vec<(String, u64)>,
    down: Vec<String>,
    contents: HashMap<String, HashMap<String, u64>>,
    database: HashMap<String, u64>,
    /// The list that is still read on a miss.
    old: Option<(&'static str, Vec<(String, u64)>)>,
}

impl Naive {
    fn fleet(&self, client: &str, list: &[(String, u64)]) -> Value {
        let server = |(host, weight): &(String, u64)| json!({"host": host, "weight": weight, "down": self.down.contains(host)});
        json!({"client": client, "servers": list.iter().map(server).collect::<Vec<_>>()})
    }

    /// Changes itself at random, and returns the event that says how.
    fn change(&mut self, pick: &mut impl FnMut(usize) -> usize, at: u64) -> Value {
        let (index, new) = (pick(self.list.len()), format!("new{at}"));
        let (host, before) = (self.list[index].0.clone(), (self.client, self.list.clone()));
        let mut event = match pick(7) {
            0 if self.list.len() > 1 => {
                self.list.remove(index);
                json!({"kind": "remove", "servers": [host]})
            }
            1 => {
                self.list[index].1 = 1 + pick(3) as u64;
                json!({"kind": "reweight", "servers": [host], "weight": self.list[index].1})
            }
            2 => {
                self.list[index].0 = new.clone();
                json!({"kind": "replace", "servers": [host], "by": [new]})
            }
            3 => {
                self.client = CLIENTS[pick(CLIENTS.len())];
                json!({"kind": "switch-client", "client": self.client})
            }
            4 | 5 if self.down.contains(&host) => {
                let flush = pick(2) == 0;
                self.down.retain(|other| *other != host);
                self.contents.retain(|other, _| !flush || *other != host);
                return json!({"at": at, "kind": "recover", "servers": [host], "flush": flush});
            }
            4 => {
                self.down.push(host.clone());
                return json!({"at": at, "kind": "fail", "servers": [host]});
            }
            5 => {
                self.contents.remove(&host);
                return json!({"at": at, "kind": "restart", "servers": [host]});
            }
            _ => {
                self.list.push((new.clone(), 1));
                json!({"kind": "add", "servers": [new]})
            }
        };
        event["at"] = at.into();
        if pick(3) == 0 {
            (event["strategy"], event["duration"], self.old) =
                ("read-old".into(), 3.into(), Some(before));
        }
        event
    }
}

#[test]
fn misses_and_stale_reads_equal_a_naive_model() {
    let mut stale_in_all = 0;
    for seed in 0..40 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut pick = |below: usize| (random.next_u64() % below as u64) as usize;
        let list = ["a", "b", "c"].map(|host| (host.to_owned(), 1)).to_vec();
        let mut naive = Naive { client: CLIENTS[pick(CLIENTS.len())], list, ..Naive::default() };
        let start = naive.fleet(naive.client, &naive.list);
        let (mut events, mut trace) = (vec![], String::from("time,key,operation,size\n"));
        let (mut misses, mut stale) = (vec![0; 12], vec![0; 12]);
        for second in 0..SECONDS {
            match second % 4 {
                1 => naive.old = None,
                2 => events.push(naive.change(&mut pick, second)),
                _ => {}
            }
            let lists = [Some((naive.client, naive.list.clone())), naive.old.clone()];
            let fleets: Vec<Fleet> = lists
                .iter()
                .flatten()
                .map(|(client, list)| parse(naive.fleet(client, list)).unwrap())
                .collect();
            for _ in 0..150 {
                let (key, operation) = (
                    format!("k{}", pick(200)),
                    ["set", "delete", "get", "get", "get", "get"][pick(6)],
                );
                trace += &format!("{second},{key},{operation},100\n");
                let home = |fleet: &Fleet| {
                    Some(fleet.servers()[fleet.locate(key.as_bytes())?].host.clone())
                };
                let homes: Vec<_> = fleets.iter().map(home).collect();
                let version = naive.database.entry(key.clone()).or_default();
                if operation == "get" {
                    let found = homes
                        .iter()
                        .flatten()
                        .find_map(|host| naive.contents.get(host)?.get(&key).copied());
                    misses[second as usize / 5] += u64::from(found.is_none());
                    stale[second as usize / 5] +=
                        u64::from(found.is_some_and(|found| found != *version));
                    if let Some(host) = &homes[0] {
                        naive
                            .contents
                            .entry(host.clone())
                            .or_default()
                            .insert(key, found.unwrap_or(*version));
                    }
                    continue;
                }
                *version += 1;
                for host in homes.into_iter().flatten() {
                    let server = naive.contents.entry(host).or_default();
                    if operation == "set" {
                        server.insert(key.clone(), *version)
                    } else {
                        server.remove(&key)
                    };
                }
            }
        }
        for model in ["memcached", "lru"] {
            let request = json!({
                "fleet": start, "events": events, "trace": {"text": trace}, "format": "csv", "on_miss": "fill", "interval": "5s", "model": model,
            });
            let report = run("migrate", request);
            assert_eq!(
                (column(&report, "misses"), column(&report, "stale_reads")),
                (misses.clone(), stale.clone()),
                "seed {seed}"
            );
        }
        stale_in_all += stale.iter().sum::<u64>();
    }
    assert!(stale_in_all > 1000, "the scenarios must produce stale reads");
}

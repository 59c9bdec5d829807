//! Fleets at their limits, and one step past them.

use memtwin_core::placement::{CLIENTS, Fleet, MAX_NAME_BYTES, MAX_RING_POINTS, MAX_SERVERS};
use memtwin_core::{Code, Host, Result};
use serde_json::{Value, json};

fn fleet(description: Value) -> Result<Fleet> {
    Fleet::from_description(description, &Host::default())
}

#[track_caller]
fn assert_past_limit(description: Value) {
    assert_eq!(fleet(description).err().map(|error| error.code()), Some(Code::LimitExceeded));
}

#[test]
fn a_huge_weight_is_placed_or_refused_under_every_client_and_option() {
    let light = fleet(json!({ "servers": "a:1:2 b", "client": "jump" })).unwrap();
    for client in CLIENTS {
        for options in client.variants(&Default::default(), light.servers()) {
            let mut description = json!(options);
            description["client"] = client.name.into();
            description["servers"] = "a:1:4000000000 b".into();
            assert_past_limit(description.clone());
            description["servers"] = "a:1:2147483646 b".into();
            match fleet(description.clone()) {
                Ok(fleet) if fleet.uses_weights() => {
                    assert!(fleet.layout().shares(2)[0] > 0.999, "{description}")
                }
                Ok(fleet) => assert!(fleet.locate(b"k").is_some(), "{description}"),
                Err(error) => assert!(error.reason().starts_with("the ring would have"), "{error}"),
            }
        }
    }
}

#[test]
fn servers_names_and_ring_points_have_limits() {
    let servers = |count: usize| json!({ "servers": "a ".repeat(count), "client": "jump" });
    assert_eq!(fleet(servers(MAX_SERVERS)).unwrap().servers().len(), MAX_SERVERS);
    assert_past_limit(servers(MAX_SERVERS + 1));

    let host = |bytes: usize| json!({ "servers": "a".repeat(bytes), "client": "jump" });
    assert_eq!(fleet(host(MAX_NAME_BYTES)).unwrap().servers()[0].host.len(), MAX_NAME_BYTES);
    assert_past_limit(host(MAX_NAME_BYTES + 1));

    let ring = |points: u64| json!({ "servers": "a", "client": "perl-cache-memcached-fast", "ketama_points": points });
    assert_eq!(fleet(ring(MAX_RING_POINTS)).unwrap().layout().parts, MAX_RING_POINTS);
    assert_past_limit(ring(MAX_RING_POINTS + 1));
}

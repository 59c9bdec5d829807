//! One number for each server, across several fleets.

use std::collections::HashMap;

use super::NOWHERE;
use crate::keys::Keys;
use crate::placement::{Fleet, Server};

/// Numbers the servers of several fleets so that the same server has the same number in each.
/// Number 0 is nowhere.
pub struct Identities {
    /// Each number's name.
    pub names: Vec<String>,
    /// For each fleet, the number of each of its servers.
    pub numbers: Vec<Vec<u32>>,
}

impl Identities {
    /// Matches the servers of `fleets` by address.
    pub fn of<'a>(fleets: impl IntoIterator<Item = &'a Fleet>) -> Self {
        let (mut names, mut known) = (vec![NOWHERE.to_owned()], HashMap::new());
        let mut number = |server: &Server| {
            *known.entry(server.identity()).or_insert_with(|| {
                names.push(server.to_string());
                names.len() as u32 - 1
            })
        };
        let numbers = fleets
            .into_iter()
            .map(|fleet| fleet.servers().iter().map(&mut number).collect())
            .collect();
        Self { names, numbers }
    }

    /// The number of each key's server under `fleet`, which has the servers of fleet `side`.
    pub fn owners(&self, side: usize, fleet: &Fleet, keys: Keys<'_>) -> Vec<u32> {
        let number = |owner: i32| self.numbers[side].get(owner as usize).copied().unwrap_or(0);
        fleet.locate_all(keys).into_iter().map(number).collect()
    }
}

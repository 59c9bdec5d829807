//! What will hurt in a key design.

use std::collections::HashMap;

use super::Family;
use super::overlap::{Overlap, Overlaps};
use super::template::{Alphabet, Blank, Template};
use crate::analysis::doctor::checkup::items;
use crate::analysis::doctor::finding::Severity::{Error, Info, Warning};
use crate::analysis::doctor::finding::{Finding, FindingCode as Code, quoted};
use crate::keys::key_text;
use crate::placement::{Client, DEFAULT_PORT, Fleet, Options, Server};
use crate::report::{count, percent};
use crate::store::SlabLayout;
use crate::store::rules::MAX_KEY_LEN;
use crate::{Result, traffic};

/// How many records are made up to see whether their keys land together.
const RECORDS: u64 = 1_000;
/// A collection is near a cliff from this share of the limit, and just past it up to that multiple.
const NEAR: std::ops::RangeInclusive<f64> = 0.8..=2.0;

pub(super) fn collisions(families: &[Family]) -> Result<Vec<Finding>> {
    let (mut search, mut findings) = (Overlaps::default(), Vec::new());
    for (index, a) in families.iter().enumerate() {
        for (b, itself) in
            families[index..].iter().zip([true].into_iter().chain(std::iter::repeat(false)))
        {
            let Some(Overlap { key, values }) = search.find([&a.template, &b.template], itself)?
            else {
                continue;
            };
            let [one, other] = values.map(|values| {
                let pairs: Vec<_> = values
                    .iter()
                    .map(|(name, value)| format!("{name}={}", quoted(value)))
                    .collect();
                if pairs.is_empty() {
                    String::new()
                } else {
                    format!(" with {}", pairs.join(" and "))
                }
            });
            let message = format!(
                "{}{one} and {}{other} are both {}, so one overwrites the other.",
                a.text,
                b.text,
                quoted(&key)
            );
            let fix = match itself {
                true => "Separate the placeholders by a byte that their values cannot hold.",
                false => {
                    "Start each family with a word of its own, or keep the separators out of the placeholders' alphabets."
                }
            };
            let finding =
                Code::KeyCollision.found(Error, message, fix).with("example", key_text(&key));
            findings.push(finding.about(&[a.name.as_str(), &b.name][..if itself { 1 } else { 2 }]));
        }
    }
    Ok(findings)
}

/// Everything that can be told from one family alone.
pub(super) fn family(
    family: &Family,
    layout: &SlabLayout,
    client: Option<&Client>,
) -> Vec<Finding> {
    let (key, value) = (family.key_length(), family.serialized_size());
    let findings = [
        illegal_bytes(family),
        too_long(&family.template),
        items::long_ttl(family.ttl.as_slice(), client),
        items::too_large(layout, key, value),
        items::past_boundary(layout, key, value, Info),
    ];
    findings
        .into_iter()
        .flatten()
        .chain(cliffs(family))
        .map(|finding| finding.about(&[&family.name]))
        .collect()
}

fn illegal_bytes(family: &Family) -> Option<Finding> {
    let template = &family.template;
    let example = template.fill(|blank| {
        if blank.alphabet == Alphabet::Text {
            format!("{:a>1$}", " ", blank.usual.min(3).max(blank.shortest) as usize)
        } else {
            made_up(blank, 0)
        }
    });
    let (severity, cause, fix) = if template
        .fill(|_| String::new())
        .contains(|c: char| c == ' ' || c.is_ascii_control())
    {
        (Error, "The template holds a space or a control byte".into(), "Use : or _ instead.".into())
    } else {
        let name = &template
            .blanks()
            .find(|blank| blank.alphabet == Alphabet::Text && blank.usual > 0)?
            .name;
        (
            Warning,
            format!("{{{name}}} can hold a space or a control byte"),
            format!(
                "Put a digest of {name} in the key, or declare what it can hold.\n[placeholders]\n{name} = {{ alphabet = \"word\", max_length = 64 }}"
            ),
        )
    };
    let message = format!(
        "{cause}, as in {}. Redis takes such a key, but memcached's text protocol does not.",
        quoted(example.as_bytes())
    );
    Some(Code::IllegalKey.found(severity, message, fix).with("example", example))
}

fn too_long(template: &Template) -> Option<Finding> {
    let (usual, unbounded) = (
        template.length(|blank| blank.usual),
        template.blanks().find(|blank| blank.longest.is_none()),
    );
    let longest = unbounded.is_none().then(|| template.length(|blank| blank.longest.unwrap_or(0)));
    let (severity, cause) = match (unbounded, longest) {
        _ if usual > MAX_KEY_LEN as u64 => {
            (Error, format!("A usual key has {} bytes", count(usual)))
        }
        (Some(blank), _) => (Warning, format!("{{{}}} has no max_length", blank.name)),
        (_, longest) => (
            Warning,
            format!(
                "A key can reach {} bytes",
                count(longest.filter(|&bytes| bytes > MAX_KEY_LEN as u64)?)
            ),
        ),
    };
    let message = format!("{cause}, and memcached takes at most {MAX_KEY_LEN} bytes in a key.");
    let finding = Code::KeyTooLong.found(
        severity,
        message,
        "Bound the value's length, or put a digest of it in the key.",
    );
    Some(finding.with("usual_bytes", usual).with("longest_bytes", longest))
}

fn cliffs(family: &Family) -> Vec<Finding> {
    let contents = &family.contents;
    let measures =
        [(contents.members(), "members"), (contents.longest(), "bytes in its longest member")];
    let near = measures.into_iter().zip(contents.limits()).enumerate().filter_map(|(index, ((size, unit), limit))| {
        let (limit, setting) = limit.filter(|&(limit, _)| NEAR.contains(&(size as f64 / limit as f64)) && !contents.excess()[1 - index])?;
        let [(compact, small), (general, large)] = [true, false].map(|compact| contents.encode_as(compact));
        let (ratio, tense) = (large as f64 / small as f64, if size > limit { "has turned" } else { "will turn" });
        let message = format!(
            "Each key has {} {unit}. Past {limit}, Redis {tense} it from {compact} into {general}, which takes {ratio:.1} times the memory: {} bytes, not {}.",
            count(size), count(large), count(small)
        );
        let fix = format!("Split the collection, or raise the limit at some cost in CPU time.\n{setting} {}", (size.max(limit) + 1).next_power_of_two());
        Some(Code::EncodingCliff.found(Warning, message, fix).with("size", size).with("limit", limit).with("ratio", ratio))
    });
    near.collect()
}

/// A usual value of `blank` for one record, the same in every template.
pub(super) fn made_up(blank: &Blank, record: u64) -> String {
    let letters: Vec<u8> =
        (b'1'..=b'9').chain(b'a'..=b'z').filter(|&byte| blank.alphabet.has(byte)).collect();
    let letter = |at: u32| {
        traffic::fingerprint(format!("{}/{record}/{at}", blank.name).as_bytes())
            % letters.len() as u64
    };
    (0..blank.usual).map(|at| char::from(letters[letter(at) as usize])).collect()
}

/// Whether the keys of `group` that belong to one record land in one slot, and on one server of `fleet`.
pub(super) fn together(group: &[&Family], fleet: Option<&Fleet>) -> Result<Option<Finding>> {
    let cluster = Fleet::new(
        vec![Server::new("node", DEFAULT_PORT)],
        Client::named("redis-cluster")?,
        Options::default(),
    )?;
    let (mut slots_apart, mut servers_apart, mut example) = (0, 0, None);
    for record in 0..RECORDS {
        // Families of different counts may assume different lengths for one placeholder.
        let mut values = HashMap::new();
        let mut key = |family: &&Family| {
            family.template.fill(|blank| {
                values.entry(blank.name.clone()).or_insert_with(|| made_up(blank, record)).clone()
            })
        };
        let keys: Vec<String> = group.iter().map(&mut key).collect();
        let differ = |place: &dyn Fn(&[u8]) -> Option<usize>| {
            keys.iter().any(|key| place(key.as_bytes()) != place(keys[0].as_bytes()))
        };
        let apart = [
            differ(&|key| cluster.route(key).bucket.map(|slot| slot as usize)),
            fleet.is_some_and(|fleet| differ(&|key| fleet.locate(key))),
        ];
        slots_apart += u64::from(apart[0]);
        servers_apart += u64::from(apart[1]);
        example = example.or(apart.contains(&true).then_some(keys));
    }
    let Some(example) = example else { return Ok(None) };
    let [slots, servers] = [slots_apart, servers_apart].map(|apart| apart as f64 / RECORDS as f64);
    let on_fleet = fleet
        .map(|fleet| {
            format!(
                ", and on different servers of {} for {}",
                fleet.client().name,
                percent(servers)
            )
        })
        .unwrap_or_default();
    let message = format!(
        "{} are in different Redis Cluster slots for {} of records{on_fleet}. Keys that lie apart cannot share a transaction, and one can be lost without the other.",
        example.join(" and "),
        percent(slots)
    );
    let (advice, tag, templates) = hash_tag(group);
    let for_fleet = match fleet.map(|fleet| fleet.client().name) {
        None | Some("redis-cluster") => "",
        Some("twemproxy") => " twemproxy needs hash_tag: \"{}\" too.",
        Some("php-memcached") => {
            " php-memcached has no tags; pass the tag's value to setByKey and getByKey."
        }
        Some(_) => {
            " This client has no tags, so for it store the values as one item, or go through twemproxy with hash_tag: \"{}\"."
        }
    };
    let finding = Code::KeysApart.found(
        Warning,
        message,
        format!("{advice}{for_fleet}\n{}", templates.join("\n")),
    );
    let finding = finding
        .with("slots_apart_share", slots)
        .with("servers_apart_share", fleet.map(|_| servers));
    let names: Vec<&str> = group.iter().map(|family| family.name.as_str()).collect();
    Ok(Some(finding.with("hash_tag", tag).with("templates", templates).about(&names)))
}

/// Advice, the tag that joins `group`, and its templates with that tag.
fn hash_tag(group: &[&Family]) -> (String, String, Vec<String>) {
    let in_all = |blank: &&Blank| {
        group.iter().all(|family| family.template.blanks().any(|other| other.name == blank.name))
    };
    let shared = group[0].template.blanks().find(in_all).map(|blank| blank.name.as_str());
    // Only a key's first tag counts, so any that it has must go.
    let retagged = |family: &&Family| {
        let marked =
            family.template.fill(|blank| format!("\0{}\u{1}", blank.name)).replace(['{', '}'], "");
        let tagged = shared.map_or(marked.clone(), |name| {
            marked.replace(&format!("\0{name}\u{1}"), &format!("{{{{{name}}}}}"))
        });
        tagged.replace('\0', "{").replace('\u{1}', "}")
    };
    let templates = group.iter().map(retagged);
    match shared {
        Some(name) => (
            format!("Put braces around {name} in each key, so that only it is hashed."),
            format!("{{{{{name}}}}}"),
            templates.collect(),
        ),
        None => {
            let tag = format!(
                "{{#{}}}",
                group[0].name.split(|c: char| !c.is_alphanumeric()).next().unwrap_or("")
            );
            let advice = "The keys share no value, so only a fixed tag joins them. It puts all of both families on one server; if that is too much, write the record first and let readers check the index against it.";
            (
                advice.into(),
                tag.clone(),
                templates.map(|template| format!("{tag}{template}")).collect(),
            )
        }
    }
}

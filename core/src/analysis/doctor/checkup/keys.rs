//! What a client does with keys that memcached's protocol does not allow, and with a hot one.

use std::collections::{BTreeMap, HashMap};

use super::speaks_memcached;
use crate::analysis::doctor::finding::Severity::{Error, Warning};
use crate::analysis::doctor::finding::{Finding, FindingCode as Code, quoted};
use crate::analysis::placement::Census;
use crate::keys::key_text;
use crate::placement::Fleet;
use crate::report::{count, percent, plural};
use crate::store::rules::MAX_KEY_LEN;

/// A key is hot once it alone is this much of its server's fair load.
const HOT_SHARE: f64 = 0.5;
/// Fewer requests than this say nothing about a key's popularity.
const FEWEST_HOT_REQUESTS: u64 = 20;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Flaw {
    Long,
    Empty,
    /// A byte that ends a word or line of the text protocol.
    Space,
    Control,
    NotAscii,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Treatment {
    Refused,
    Derails,
    RejectedByServer,
    Rewritten,
    Stored,
}

pub(super) fn is_plain(key: &[u8]) -> bool {
    flaw(key).is_none()
}

fn flaw(key: &[u8]) -> Option<Flaw> {
    let byte_flaw = |byte: &u8| match byte {
        0 | b' ' | b'\r' | b'\n' => Some(Flaw::Space),
        ..b' ' | 0x7f => Some(Flaw::Control),
        0x80.. => Some(Flaw::NotAscii),
        _ => None,
    };
    match key.len() {
        0 => Some(Flaw::Empty),
        1..=MAX_KEY_LEN => key.iter().filter_map(byte_flaw).min(),
        _ => Some(Flaw::Long),
    }
}

/// What the client and its framework send ahead of every key.
pub(super) fn prefix(fleet: &Fleet) -> Vec<u8> {
    let mut sent = fleet.route(b"k").sent.unwrap_or_default();
    sent.pop();
    sent
}

/// What becomes of a flawed key that the client's placement passes on, or nothing if all is well.
fn unaltered(client: &str, flaw: Flaw) -> Option<Treatment> {
    Some(match (client, flaw) {
        ("php-memcached", _) => Treatment::Refused,
        (_, Flaw::NotAscii) => return None,
        ("pylibmc" | "python-memcached" | "gomemcache" | "mcrouter-ch3", _)
        | ("spymemcached", Flaw::Long | Flaw::Empty | Flaw::Space)
        | ("libmemcached" | "pgmemcache" | "twemproxy", Flaw::Long | Flaw::Empty) => {
            Treatment::Refused
        }
        (_, Flaw::Long | Flaw::Empty) => Treatment::RejectedByServer,
        ("nginx", _) => Treatment::Rewritten,
        // These speak the binary protocol, which carries any byte.
        ("pgmemcache" | "dalli" | "memjs", _) | (_, Flaw::Control) => Treatment::Stored,
        (_, Flaw::Space) => Treatment::Derails,
    })
}

pub(super) fn check(fleet: &Fleet, census: &Census) -> Vec<Finding> {
    if census.synthetic {
        return vec![];
    }
    let mut findings = if speaks_memcached(fleet) { illegal(fleet, census) } else { vec![] };
    findings.extend(hot(fleet, census));
    findings
}

fn illegal(fleet: &Fleet, census: &Census) -> Vec<Finding> {
    let (client, mut whole) = (fleet.client().name, prefix(fleet));
    let prefix_length = whole.len();
    // The number of keys of each sort, and the first of them.
    let mut sorts: BTreeMap<(Flaw, Treatment), (u64, &[u8])> = BTreeMap::new();
    let mut rewritten: HashMap<Vec<u8>, &[u8]> = HashMap::new();
    let mut merged: Vec<(&[u8], &[u8])> = Vec::new();
    for key in census.keys().iter() {
        whole.splice(prefix_length.., key.iter().copied());
        let Some(found) = flaw(&whole) else { continue };
        let treatment = match fleet.route(key).sent {
            None => Some(Treatment::Refused),
            Some(sent) if sent == whole => unaltered(client, found),
            Some(sent) => {
                let treatment = if sent.len() > MAX_KEY_LEN {
                    Treatment::RejectedByServer
                } else {
                    Treatment::Rewritten
                };
                merged.extend(rewritten.insert(sent, key).map(|earlier| (earlier, key)));
                Some(treatment)
            }
        };
        treatment
            .into_iter()
            .for_each(|treatment| sorts.entry((found, treatment)).or_insert((0, key)).0 += 1);
    }
    for key in census.keys().iter().filter(|_| !rewritten.is_empty()) {
        whole.splice(prefix_length.., key.iter().copied());
        merged.extend(rewritten.get(&whole).map(|&other| (other, key)));
    }
    let mut findings: Vec<_> = sorts
        .into_iter()
        .map(|((flaw, treatment), (keys, first))| describe(fleet, flaw, treatment, keys, first))
        .collect();
    findings.extend(merged.first().map(|(one, other)| {
        let message = format!(
            "{client} rewrites distinct keys into one, so each reads the other's value: {} and {}. In all, {} lost in this way.",
            quoted(one), quoted(other), plural(merged.len() as u64, "key")
        );
        let finding = Code::KeyCollision.found(Error, message, digest_fix(client));
        finding.with("keys", merged.len()).with("examples", vec![key_text(one), key_text(other)])
    }));
    findings
}

fn describe(fleet: &Fleet, flaw: Flaw, treatment: Treatment, keys: u64, first: &[u8]) -> Finding {
    let client = fleet.client().name;
    let bytes = prefix(fleet).len() + first.len();
    let (code, what) = match flaw {
        Flaw::Long => (Code::KeyTooLong, format!("Keys over {MAX_KEY_LEN} bytes, with any prefix")),
        Flaw::Empty => (Code::IllegalKey, "Empty keys".into()),
        Flaw::Space => (Code::IllegalKey, "Keys with a space, a line break or a zero byte".into()),
        Flaw::Control => (Code::IllegalKey, "Keys with a control byte".into()),
        Flaw::NotAscii => {
            (Code::IllegalKey, "Keys that are not ASCII, over the text protocol".into())
        }
    };
    let (severity, name, effect) = match treatment {
        Treatment::Refused => (Error, "refused", "refuses them".into()),
        Treatment::Derails => (Error, "derails", "sends them as they are. The server answers CLIENT_ERROR and reads the value as its next command".into()),
        Treatment::RejectedByServer => (Error, "rejected", "sends them, and the server rejects them".into()),
        Treatment::Rewritten => {
            let sent = fleet.route(first).sent.filter(|sent| !sent.ends_with(first));
            let sent = sent.map(|sent| format!(", this one to {}", quoted(&sent))).unwrap_or_default();
            (Warning, "rewritten", format!("rewrites them{sent}, so other clients will not find them"))
        }
        Treatment::Stored => (Warning, "stored", "stores them, but most other clients cannot ask for them".to_owned()),
    };
    let message = format!(
        "{what}: {}, such as {} ({}). {client} {effect}.",
        count(keys),
        quoted(first),
        plural(bytes as u64, "byte")
    );
    code.found(severity, message, digest_fix(client))
        .with("keys", keys)
        .with("example", key_text(first))
        .with("treatment", name)
}

fn digest_fix(client: &str) -> String {
    let code = match client {
        "php-memcache" | "php-memcached" => "\n$key = 'name:' . hash('sha256', $text);",
        "pylibmc" | "pymemcache" | "python-memcached" | "uhashring" => {
            "\nkey = \"name:\" + hashlib.sha256(text.encode()).hexdigest()"
        }
        "dalli" => "\nkey = \"name:#{Digest::SHA256.hexdigest(text)}\"",
        "node-memcached" | "memjs" => {
            "\nconst key = `name:${createHash('sha256').update(text).digest('hex')}`;"
        }
        "perl-cache-memcached" | "perl-cache-memcached-fast" => {
            "\nmy $key = 'name:' . sha256_hex($text);"
        }
        "spymemcached" => "\nString key = \"name:\" + DigestUtils.sha256Hex(text);",
        "gomemcache" => "\nkey := fmt.Sprintf(\"name:%x\", sha256.Sum256([]byte(text)))",
        "pgmemcache" => "\n'name:' || encode(sha256(convert_to(text, 'UTF8')), 'hex')",
        _ => "",
    };
    format!("Put a digest in place of the free text in the key.{code}")
}

fn hot(fleet: &Fleet, census: &Census) -> Option<Finding> {
    let (index, &requests) =
        census.requests.iter().enumerate().rev().max_by_key(|&(_, requests)| requests)?;
    let (key, share) =
        (census.keys().get(index), requests as f64 / census.requests.iter().sum::<u64>() as f64);
    let owner = fleet.locate(key)?;
    let (server, fair) = (&fleet.servers()[owner], fleet.fair_shares()[owner]);
    if fair == 1.0 || requests < FEWEST_HOT_REQUESTS || share < HOT_SHARE * fair {
        return None;
    }
    let message = format!(
        "{} draws {} of all requests. {server} must bear them alone, where its due is {}, and more servers will not help.",
        quoted(key),
        percent(share),
        percent(fair)
    );
    let copies = (share / fair / HOT_SHARE).floor() as u64 + 1;
    let fix = format!(
        "Keep it in each process for a second or two, or write it under {copies} numbered names and read one at random."
    );
    let finding = Code::HotKey
        .found(Warning, message, fix)
        .with("key", key_text(key))
        .with("server", server.to_string());
    Some(finding.with("requests", requests).with("request_share", share))
}

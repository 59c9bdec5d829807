//! Turning a [`Workload`] into requests.

use schemars::JsonSchema;
use serde::Deserialize;

use super::family::{Family, Template};
use super::pace::Pace;
use super::{Thinning, TtlShare, ValueSizes, Workload, preset};
use crate::protocol::MAX_KEY_LEN;
use crate::report::plural;
use crate::request::OneOrMany;
use crate::traffic::random::{Random, Weighted, mix};
use crate::traffic::stream::{BATCH, Producer, Status};
use crate::traffic::{
    Access, Aspect, Batch, DEFAULT_RATE, MAX_SPAN, Origin, Reading, Traffic, check_rate,
};
use crate::units::{Duration, Rate};
use crate::{Error, Host, Result};

const DEFAULT_REQUESTS: u64 = 1_000_000;
const DEFAULT_SEED: u64 = 1;

/// The most families, bursts or scans in one workload.
const MAX_PARTS: usize = 256;

/// Reads of new keys, one each, as a crawler or a batch job makes. Their sizes and TTLs are those
/// of the first family.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Scan {
    /// When it starts.
    #[serde(default)]
    pub at: Duration,
    /// How many keys it reads.
    pub keys: u64,
    /// Its share of the requests while it runs. All of them by default.
    pub share: Option<f64>,
    /// The time from one start to the next, if it repeats.
    pub every: Option<Duration>,
}

impl Scan {
    fn check(&self) -> Result<()> {
        if self.share.is_some_and(|share| share <= 0.0 || share > 1.0) {
            return Err(Error::value("this must be above 0 and at most 1").in_field("share"));
        }
        if self.every == Some(Duration(0)) {
            return Err(Error::value("this must be above 0").in_field("every"));
        }
        Ok(())
    }
}

struct RunningScan {
    scan: Scan,
    next_start: u64,
    keys_left: u64,
}

impl RunningScan {
    /// Whether the request at `time` is this scan's.
    #[inline]
    fn takes(&mut self, time: u64, random: &mut Random) -> bool {
        if time >= self.next_start {
            self.keys_left = self.scan.keys;
            let since = time - self.scan.at.0;
            self.next_start = self.scan.every.map_or(u64::MAX, |gap| time - since % gap.0 + gap.0);
        }
        let takes = self.keys_left > 0 && self.scan.share.is_none_or(|share| random.chance(share));
        self.keys_left -= u64::from(takes);
        takes
    }
}

pub(in crate::traffic) struct Generator {
    families: Vec<Family>,
    choice: Weighted<usize>,
    scans: Vec<RunningScan>,
    scan_template: Template,
    scanned: u64,
    pace: Pace,
    random: Random,
    salt: u64,
    keeps_keys: bool,
    staggers_ttls: bool,
    made: u64,
    most_requests: Option<u64>,
    duration: Option<Duration>,
}

pub(in crate::traffic) fn open(
    traffic: &Traffic,
    host: &Host,
    reading: Reading,
) -> Result<(Generator, Origin)> {
    let Some(source) = &traffic.workload else {
        return build(Workload::default(), traffic, reading);
    };
    let built = source.load(host).and_then(|workload| build(workload, traffic, reading));
    built.map_err(|error| match source.file() {
        Some(file) => error.in_file(file.name()),
        None => error.in_field("workload"),
    })
}

fn build(workload: Workload, traffic: &Traffic, reading: Reading) -> Result<(Generator, Origin)> {
    check(&workload)?;
    let Workload { preset, mut daily, mut bursts, mut scans, .. } = workload.clone();
    let (families, choice, thinned) = families(&workload, traffic, reading.thinning)?;
    let rate = traffic.rate.or(workload.rate).or(preset.map(|preset| preset.rate()));
    let rate = check_rate(rate.unwrap_or(DEFAULT_RATE)).map_err(|error| error.in_field("rate"))?;
    let seed = traffic.seed.or(workload.seed).unwrap_or(DEFAULT_SEED);
    let duration = workload.duration.filter(|_| !reading.endless);
    let unless_timed = duration.is_none().then_some(DEFAULT_REQUESTS);
    let most_requests =
        traffic.requests.or(workload.requests).or(unless_timed).filter(|_| !reading.endless);

    let name = preset.map_or("a synthetic workload".into(), |preset| preset.to_string());
    let mut origin = Origin { name, has_times: true, has_sizes: true, ..Origin::default() };
    let mut parts: Vec<String> = families.iter().map(|family| family.in_words.clone()).collect();
    parts.extend(daily.map(|_| "a daily cycle".into()));
    for (count, noun) in [(bursts.len(), "burst"), (scans.len(), "scan")] {
        parts.extend((count > 0).then(|| plural(count as u64, noun)));
    }
    let parts = parts.join("; ");
    let sentence = format!("The traffic is synthetic, with seed {seed}, at {rate}: {parts}.");
    origin.assume(Aspect::Requests, sentence);
    if preset.is_some() {
        origin.assume(Aspect::Requests, preset::CREDIT);
    }

    let by_count = traffic.requests.or(workload.requests).map(|count| count as f64 / rate.0);
    let by_count = by_count.map(|seconds| Duration((seconds * 1e6).ceil() as u64));
    origin.length = workload.duration.into_iter().chain(by_count).min();
    origin.thinned = Some(thinned).filter(|&share| share < 1.0);
    scans.iter_mut().for_each(|scan| scan.keys = (scan.keys as f64 * thinned).round() as u64);
    if reading.warming {
        (daily, bursts, scans) = Default::default();
    }

    let scan_key_size = usize::from(workload.family.key_size.unwrap_or(0)).min(MAX_KEY_LEN);
    let running = |scan: Scan| RunningScan { scan, next_start: scan.at.0, keys_left: 0 };
    let generator = Generator {
        families,
        choice,
        scans: scans.into_iter().map(running).collect(),
        scan_template: Template::new("scan:{}", scan_key_size)?,
        scanned: 0,
        pace: Pace::new(Rate(rate.0 * thinned), daily, bursts),
        random: Random::new(if reading.warming { !seed } else { seed }),
        salt: mix(seed),
        keeps_keys: reading.keys,
        staggers_ttls: reading.warming,
        made: 0,
        most_requests,
        duration,
    };
    Ok((generator, origin))
}

fn check(workload: &Workload) -> Result<()> {
    let Workload { families, bursts, scans, .. } = workload;
    for (field, len) in
        [("families", families.len()), ("bursts", bursts.len()), ("scans", scans.len())]
    {
        if len > MAX_PARTS {
            return Err(Error::limit(format!("there may be at most {MAX_PARTS}")).in_field(field));
        }
    }
    for (field, empty) in [
        ("requests", workload.requests == Some(0)),
        ("duration", workload.duration == Some(Duration(0))),
    ] {
        if empty {
            return Err(Error::value("this must be above 0").in_field(field));
        }
    }
    for (index, burst) in bursts.iter().enumerate() {
        burst.check().map_err(|error| error.in_field(format!("bursts[{index}]")))?;
    }
    for (index, scan) in scans.iter().enumerate() {
        scan.check().map_err(|error| error.in_field(format!("scans[{index}]")))?;
    }
    workload.daily.map_or(Ok(()), |daily| daily.check().map_err(|error| error.in_field("daily")))
}

fn families(
    workload: &Workload,
    traffic: &Traffic,
    thinning: Thinning,
) -> Result<(Vec<Family>, Weighted<usize>, f64)> {
    let defaults = workload.family.or(&workload.preset.map(|it| it.family()).unwrap_or_default());
    let overrides = super::KeyFamily {
        value_size: traffic.value_size.map(ValueSizes::Fixed),
        ttl: traffic.ttl.map(|ttl| OneOrMany(vec![TtlShare::Plain(ttl)])),
        ..Default::default()
    };
    let (mut families, mut shares) = (Vec::new(), Vec::new());
    if workload.families.is_empty() {
        families.push(Family::new(&overrides.or(&defaults), "key:{}")?);
        shares.push((0, 1.0));
    }
    for (index, family) in workload.families.iter().enumerate() {
        let family = overrides.or(&family.or(&defaults));
        let built = Family::new(&family, &format!("family{index}:{{}}"));
        families.push(built.map_err(|error| error.in_field(format!("families[{index}]")))?);
        shares.push((index, family.share.unwrap_or(1.0)));
    }
    let thinned = thinning.share_of(families.iter().map(|family| family.keys() as f64).sum());
    families.iter_mut().for_each(|family| family.thin(thinned));
    Ok((families, Weighted::new(shares).map_err(|error| error.in_field("families"))?, thinned))
}

impl Generator {
    #[inline]
    fn draw(&mut self, time: u64, key: &mut Vec<u8>) -> Access {
        if self.scans.iter_mut().any(|scan| scan.takes(time, &mut self.random)) {
            self.scan_template.write(self.scanned, key);
            self.scanned += 1;
            return self.families[0].read(key, self.salt);
        }
        let family = &self.families[*self.choice.sample(&mut self.random)];
        family.draw(&mut self.random, self.salt, key)
    }
}

/// Gives each key's first life an end of its own. Keys warmed together would otherwise expire
/// together, as they do in no fleet that has run for long.
fn staggered_ttl(request: &Access, time: u64) -> i32 {
    let Ok(ttl @ 1..) = u64::try_from(request.ttl) else { return request.ttl };
    match (1 + mix(request.id) % ttl).saturating_sub(time / Duration::SECOND) {
        0 => request.ttl,
        left => left as i32,
    }
}

impl Producer for Generator {
    fn produce(&mut self, batch: &mut Batch) -> Result<Status> {
        let wanted = (self.most_requests.unwrap_or(u64::MAX) - self.made).min(BATCH as u64);
        let end = self.duration.map_or(u64::MAX, |duration| duration.0);
        let (mut key, mut time) = (Vec::new(), 0);
        for _ in 0..wanted {
            time = self.pace.tick();
            if time >= end {
                break;
            }
            let mut request = self.draw(time, &mut key);
            if self.staggers_ttls {
                request.ttl = staggered_ttl(&request, time);
            }
            batch.push(Access { time, ..request }, self.keeps_keys.then_some(&key));
        }
        let has_length = self.most_requests.is_some() || self.duration.is_some();
        if has_length && batch.requests.last().is_some_and(|last| last.time > MAX_SPAN.0) {
            let reason = "the traffic would last over a century; raise its rate, or shorten it";
            return Err(Error::limit(reason).in_field("workload"));
        }
        self.made += batch.len() as u64;
        let by_count = self.most_requests.map(|most| self.made as f64 / most as f64);
        let by_time = self.duration.map(|_| (time as f64 / end as f64).min(1.0));
        Ok(Status {
            ended: time >= end || Some(self.made) == self.most_requests,
            fraction: by_count.into_iter().chain(by_time).reduce(f64::max),
            ..Status::default()
        })
    }
}

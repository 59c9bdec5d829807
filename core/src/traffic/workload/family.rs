//! One kind of key: its names, popularity, sizes, TTLs and operations.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::thinning::Pooling;
use crate::report::{count, percent};
use crate::request::{OneOrMany, parse, via_json};
use crate::store::rules::MAX_KEY_LEN;
use crate::traffic::random::{Random, Weighted, Zipf, mix, normal_quantiles, unit};
use crate::traffic::{Access, DEFAULT_VALUE_SIZE, Op, ttl_seconds, value_bytes};
use crate::units::{Duration, Size};
use crate::{Error, Result};

const DEFAULT_KEYS: u64 = 1_000_000;
const DEFAULT_ALPHA: f64 = 1.0;

/// A lognormal law is cut into this many equally likely sizes.
const QUANTILES: usize = 4096;

/// One kind of key in a workload.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct KeyFamily {
    /// The keys' template, with `{}` for a number: `user:{}:profile`. `key:{}` by default.
    pub key: Option<String>,
    /// How many keys there are. A million by default.
    pub keys: Option<u64>,
    /// The length to which zeros before the number bring each key.
    pub key_size: Option<u16>,
    /// The skew of Zipf's law, from 0 (uniform) up. 1 by default.
    pub alpha: Option<f64>,
    /// This family's share of the requests, relative to the others'. Equal by default.
    pub share: Option<f64>,
    /// The sizes of the values. Each key keeps its size. 300 bytes by default.
    pub value_size: Option<ValueSizes>,
    /// One TTL, or a mix. Each key keeps its TTL. None by default.
    pub ttl: Option<OneOrMany<TtlShare>>,
    /// The share of requests that are reads. By default, what writes and deletes leave of 1.
    pub reads: Option<f64>,
    /// The share of requests that are writes.
    pub writes: Option<f64>,
    /// The share of requests that are deletes.
    pub deletes: Option<f64>,
}

/// One size, a lognormal law, or measured sizes.
#[derive(Clone, Debug, JsonSchema)]
#[serde(untagged)]
pub enum ValueSizes {
    /// Every value has this size.
    Fixed(Size),
    /// Sizes whose logarithm is normal.
    Lognormal(LognormalSizes),
    /// Sizes in the proportions measured.
    Measured(Vec<SizeShare>),
}

/// Sizes whose logarithm is normal.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LognormalSizes {
    /// Half the values are smaller than this.
    pub median: Size,
    /// The standard deviation of the logarithm.
    pub sigma: f64,
    /// No value is larger than this.
    pub max: Option<Size>,
}

/// A size, and how common it is.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SizeShare {
    /// The size of the values.
    pub size: Size,
    /// Their share or count, relative to the others'.
    pub share: f64,
}

/// A TTL (0 for none), alone or with its share of the keys.
#[derive(Clone, Debug, JsonSchema)]
#[serde(untagged)]
pub enum TtlShare {
    /// A TTL with a share of 1.
    Plain(Duration),
    /// A TTL and its share.
    Share {
        /// How long an item lives.
        ttl: Duration,
        /// Its share of the keys, relative to the others'.
        share: f64,
    },
}

impl<'de> Deserialize<'de> for ValueSizes {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        via_json(from, |value| match value {
            Value::Array(_) => parse(value).map(Self::Measured),
            Value::Object(_) => parse(value).map(Self::Lognormal),
            _ => parse(value).map(Self::Fixed),
        })
    }
}

impl<'de> Deserialize<'de> for TtlShare {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Pair {
            ttl: Duration,
            share: f64,
        }
        via_json(from, |value| match value {
            Value::Object(_) => parse(value).map(|Pair { ttl, share }| Self::Share { ttl, share }),
            _ => parse(value).map(Self::Plain),
        })
    }
}

impl TtlShare {
    fn pair(&self) -> (Duration, f64) {
        match *self {
            Self::Plain(ttl) => (ttl, 1.0),
            Self::Share { ttl, share } => (ttl, share),
        }
    }
}

impl KeyFamily {
    /// This family, with `defaults` for the fields that it leaves out.
    pub(super) fn or(&self, defaults: &Self) -> Self {
        let (own, defaults) = (self.clone(), defaults.clone());
        // The three shares only make sense together.
        let own_mix = own.reads.or(own.writes).or(own.deletes).is_some();
        let Self { reads, writes, deletes, .. } = *if own_mix { &own } else { &defaults };
        Self {
            key: own.key.or(defaults.key),
            keys: own.keys.or(defaults.keys),
            key_size: own.key_size.or(defaults.key_size),
            alpha: own.alpha.or(defaults.alpha),
            share: own.share.or(defaults.share),
            value_size: own.value_size.or(defaults.value_size),
            ttl: own.ttl.or(defaults.ttl),
            reads,
            writes,
            deletes,
        }
    }
}

enum Sizes {
    Quantiles(Vec<u32>),
    Mix(Weighted<u32>),
}

impl Sizes {
    /// The sampler, and the law in words.
    fn new(sizes: &ValueSizes) -> Result<(Self, String)> {
        Ok(match sizes {
            ValueSizes::Fixed(size) => {
                (Self::Mix(Weighted::new([(value_bytes(*size)?, 1.0)])?), format!("{size} values"))
            }
            ValueSizes::Lognormal(LognormalSizes { median, sigma, max }) => {
                if !(0.0..=10.0).contains(sigma) {
                    return Err(Error::value("this must be from 0 to 10").in_field("sigma"));
                }
                let max = max.map_or(Ok(u32::MAX), value_bytes)?;
                let size =
                    |z: f64| ((median.0 as f64 * libm::exp(sigma * z)) as u32).max(1).min(max);
                let sizes = normal_quantiles(QUANTILES).into_iter().map(size).collect();
                (
                    Self::Quantiles(sizes),
                    format!("lognormal values (median {median}, sigma {sigma})"),
                )
            }
            ValueSizes::Measured(shares) => {
                let pairs = shares.iter().map(|pair| Ok((value_bytes(pair.size)?, pair.share)));
                let mix = Weighted::new(pairs.collect::<Result<Vec<_>>>()?)?;
                (Self::Mix(mix), "measured value sizes".into())
            }
        })
    }

    #[inline]
    fn at(&self, unit: f64) -> u32 {
        match self {
            Self::Quantiles(sizes) => sizes[(unit * QUANTILES as f64) as usize],
            Self::Mix(mix) => *mix.at(unit),
        }
    }
}

/// A key's text around its number.
pub(super) struct Template {
    before: Vec<u8>,
    after: Vec<u8>,
    digits: usize,
}

impl Template {
    pub(super) fn new(text: &str, key_size: usize) -> Result<Self> {
        let Some((before, after)) = text.split_once("{}") else {
            return Err(Error::value("a key template needs {} where the number goes"));
        };
        if text.bytes().any(|byte| byte <= b' ') {
            return Err(Error::value("a key cannot hold a space or a control character"));
        }
        let digits = key_size.saturating_sub(before.len() + after.len());
        Ok(Self { before: before.into(), after: after.into(), digits })
    }

    #[inline]
    pub(super) fn write(&self, number: u64, key: &mut Vec<u8>) {
        let mut buffer = itoa::Buffer::new();
        let number = buffer.format(number).as_bytes();
        key.clear();
        key.extend_from_slice(&self.before);
        key.resize(key.len() + self.digits.saturating_sub(number.len()), b'0');
        key.extend_from_slice(number);
        key.extend_from_slice(&self.after);
    }
}

/// A [`KeyFamily`], checked and ready to draw from.
pub(super) struct Family {
    template: Template,
    popularity: Zipf,
    sizes: Sizes,
    ttls: Weighted<i32>,
    operations: Weighted<Op>,
    pub(super) in_words: String,
    keys: u64,
    pooling: Option<Pooling>,
}

impl Family {
    pub(super) fn new(family: &KeyFamily, default_key: &str) -> Result<Self> {
        let in_field = |field| move |error: Error| error.in_field(field);
        let keys = family.keys.unwrap_or(DEFAULT_KEYS);
        let alpha = family.alpha.unwrap_or(DEFAULT_ALPHA);
        let popularity = Zipf::new(keys, alpha)?;

        let name = family.key.as_deref().unwrap_or(default_key);
        let template =
            Template::new(name, family.key_size.unwrap_or(0).into()).map_err(in_field("key"))?;
        let mut longest = Vec::new();
        template.write(keys - 1, &mut longest);
        if longest.len() > MAX_KEY_LEN {
            let reason = format!("keys would be {} bytes, and the limit is 250", longest.len());
            let padded = family.key_size.is_some_and(|size| usize::from(size) > MAX_KEY_LEN);
            return Err(Error::value(reason).in_field(if padded { "key_size" } else { "key" }));
        }

        let sizes = family.value_size.as_ref().unwrap_or(&ValueSizes::Fixed(DEFAULT_VALUE_SIZE));
        let (sizes, sizes_in_words) = Sizes::new(sizes).map_err(in_field("value_size"))?;

        let ttls: Vec<_> = match &family.ttl {
            Some(OneOrMany(mix)) => mix.iter().map(TtlShare::pair).collect(),
            None => vec![(Duration(0), 1.0)],
        };
        let ttls_in_words = match ttls[..] {
            [(Duration(0), _)] => "no TTL".into(),
            [(ttl, _)] => format!("a TTL of {ttl}"),
            _ => format!("a mix of {} TTLs", ttls.len()),
        };
        let ttls = Weighted::new(ttls.iter().map(|&(ttl, share)| (ttl_seconds(ttl), share)))
            .map_err(in_field("ttl"))?;

        let [writes, deletes] = [family.writes, family.deletes].map(Option::unwrap_or_default);
        let reads = match family.reads {
            Some(reads) if reads > 1.0 && family.writes.or(family.deletes).is_none() => {
                return Err(Error::value("this is at most 1; write 90% as 0.9").in_field("reads"));
            }
            Some(reads) => reads,
            None if writes + deletes <= 1.0 + 1e-9 => (1.0 - writes - deletes).max(0.0),
            None => {
                let reason = "writes and deletes add up to more than 1; write 10% as 0.1";
                return Err(Error::value(reason).in_field("writes"));
            }
        };
        // `reads = 0.9` alone means that the rest are writes.
        let writes = family.writes.unwrap_or((1.0 - reads - deletes).max(0.0));
        let operations = [(Op::Get, reads), (Op::Set, writes), (Op::Delete, deletes)];
        let operations = Weighted::new(operations).map_err(in_field("reads"))?;

        let in_words = format!(
            "{} keys like {name} with Zipf alpha {alpha}, {sizes_in_words}, {ttls_in_words} and {} \
             reads",
            count(keys),
            percent(reads / (reads + writes + deletes)),
        );
        Ok(Self { template, popularity, sizes, ttls, operations, in_words, keys, pooling: None })
    }

    pub(super) fn keys(&self) -> u64 {
        self.keys
    }

    /// Keeps `share` of the keys.
    pub(super) fn thin(&mut self, share: f64) {
        self.pooling = Pooling::new(self.keys, share);
    }

    /// Draws a request, and leaves its key in `key`.
    #[inline]
    pub(super) fn draw(&self, random: &mut Random, salt: u64, key: &mut Vec<u8>) -> Access {
        let rank = self.popularity.sample(random);
        self.template.write(self.pooling.map_or(rank, |pooling| pooling.key_of(rank)), key);
        Access { op: *self.operations.sample(random), ..self.read(key, salt) }
    }

    /// A read of `key`, with the size and TTL that the key always has.
    #[inline]
    pub(super) fn read(&self, key: &[u8], salt: u64) -> Access {
        let read = Access::get(key);
        let bits = mix(read.id ^ salt);
        let ttl = *self.ttls.at(unit(bits.rotate_left(32)));
        Access { size: self.sizes.at(unit(bits)), ttl, ..read }
    }
}

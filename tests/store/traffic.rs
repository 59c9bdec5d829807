//! Seeded random requests in all three protocols, well formed and otherwise.

use memtwin_core::protocol::{Data, Packet};
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

const KEYS: &str = "a b c n1 n2 user:1 tab\there é YQ== Yg== bjE=";
const NUMBERS: &str = "0 1 2 7 99 100 4294967295 4294967296 9223372036854775808 \
    18446744073709551615 18446744073709551616 -1 -0 +5 007 1x x 3\t4";

/// These TTLs have passed already or last for hours, so a tick of the clock decides nothing.
const TTLS: &str = "0 0 0 0 0 10000 50000 2592000 2592001 -1 4294967296 x";
const BINARY_TTLS: [u32; 7] = [0, 0, 0, 10_000, 2_592_001, 4_000_000_000, u32::MAX];

pub(crate) struct Traffic {
    random: Xoshiro256PlusPlus,
    /// A CAS token worth sending.
    pub(crate) token: u64,
}

impl Traffic {
    pub(crate) fn new(seed: u64) -> Self {
        Self { random: Xoshiro256PlusPlus::seed_from_u64(seed), token: 1 }
    }

    pub(crate) fn below(&mut self, limit: usize) -> usize {
        (self.random.next_u64() % limit as u64) as usize
    }

    fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    fn pick(&mut self, words: &'static str) -> String {
        let words: Vec<&str> = words.split(' ').collect();
        words[self.below(words.len())].into()
    }

    fn key(&mut self) -> String {
        if self.one_in(40) { "k".repeat(250 + self.below(2)) } else { self.pick(KEYS) }
    }

    fn number(&mut self) -> String {
        if self.one_in(3) { self.pick(NUMBERS) } else { self.below(20).to_string() }
    }

    fn token(&mut self) -> u64 {
        (self.token + [0, 0, 0, 1, 2][self.below(5)]).saturating_sub(self.below(5) as u64 / 3)
    }

    fn value(&mut self) -> String {
        match self.below(40) {
            0..20 => self.number(),
            20 => self.pick(" \t12 12\r\nx 5\0-"),
            21..25 => String::new(),
            _ => "x".repeat(self.below(300)),
        }
    }

    /// A command line, mangled now and then, and its data block.
    fn line(&mut self, mut words: Vec<String>, data: Option<String>) -> Vec<u8> {
        let mut data = data.map(|data| data + if self.one_in(50) { "!\r\n" } else { "\r\n" });
        // A mangled length would swallow the requests that follow.
        if data.is_none() && self.one_in(20) {
            let at = self.below(words.len());
            match self.below(3) {
                0 => drop(words.remove(at)),
                1 => words.insert(at + 1, self.pick("noreply 0 x \0 HTTP/1.1")),
                _ => words[at] = words[at].to_uppercase(),
            }
        }
        let separator = if self.one_in(30) { "  " } else { " " };
        let end = if self.one_in(30) { "\n" } else { "\r\n" };
        (words.join(separator) + end + &data.take().unwrap_or_default()).into()
    }

    pub(crate) fn text(&mut self) -> Vec<u8> {
        let name = self.pick(
            "get get gets gets gat gats set set set add replace append prepend cas cas delete \
             incr incr decr touch",
        );
        let (mut words, mut data) = (vec![name.clone()], None);
        match &*name {
            _ if self.one_in(100) => words = vec![self.pick("flush_all verbosity version bogus")],
            "get" | "gets" | "gat" | "gats" => {
                words.extend(name.starts_with("ga").then(|| self.pick(TTLS)));
                (0..1 + self.below(3) * self.below(15)).for_each(|_| words.push(self.key()));
            }
            "delete" => words.push(self.key()),
            "incr" | "decr" => words.extend([self.key(), self.number()]),
            "touch" => words.extend([self.key(), self.pick(TTLS)]),
            _ => {
                let value = self.value();
                words.extend([self.key(), self.number(), self.pick(TTLS), value.len().to_string()]);
                words.extend((name == "cas").then(|| self.token().to_string()));
                data = Some(value);
            }
        }
        words.extend(self.one_in(8).then(|| "noreply".into()));
        self.line(words, data)
    }

    pub(crate) fn meta(&mut self) -> Vec<u8> {
        let name = self.pick("mg mg mg ms ms ms md ma ma me");
        let mut words = vec![name.clone(), self.key()];
        let data = (name == "ms").then(|| self.value());
        words.extend(data.as_ref().map(|value| value.len().to_string()));
        let usual = match &*name {
            "mg" => "v v c c f h k s t l u q O N R T b",
            "ms" => "c c k q O T F C I M b",
            "md" => "k q O T C I I b",
            _ => "v v c t k q O N T C D J M b",
        };
        let mut letters = Vec::new();
        for _ in 0..self.below(6) {
            let letter =
                if self.one_in(40) { self.pick("P L M F J x é") } else { self.pick(usual) };
            if letters.contains(&letter) && !self.one_in(20) {
                continue;
            }
            let token = match &*letter {
                "O" => "7".repeat(if self.one_in(10) { 31 + self.below(2) } else { 3 }),
                "T" | "N" => self.pick(TTLS),
                "R" => self.pick("30 30000 100000"),
                "C" => self.token().to_string(),
                "F" | "D" | "J" => self.number(),
                "M" if name == "ma" => self.pick("I + D - D x II"),
                "M" => self.pick("S E E A A P P R R x SS"),
                _ => String::new(),
            };
            words.push(letter.clone() + &token);
            letters.push(letter);
        }
        self.line(words, data)
    }

    /// A well-formed write of hundreds of kilobytes, which may be too large.
    pub(crate) fn large_write(&mut self) -> Vec<u8> {
        let (key, value) = (self.pick(KEYS), "x".repeat(300_000 + self.below(900_000)));
        let (length, mut bytes) = (value.len(), Vec::new());
        let line = match self.below(3) {
            0 => format!("{} {key} 1 0 {length}", self.pick("set add replace append prepend")),
            1 => format!("ms {key} {length} M{}", self.pick("S E R A P")),
            _ => {
                let (opcode, extras) = [(1, &[0; 8][..]), (3, &[0; 8]), (0x0e, &[])][self.below(3)];
                let (key, value) = (key.as_bytes(), Data::Bytes(value.as_bytes()));
                Packet { extras, key, value, ..Packet::new(opcode) }
                    .encode(Packet::REQUEST, &mut bytes);
                return bytes;
            }
        };
        format!("{line}\r\n{value}\r\n").into()
    }

    pub(crate) fn binary(&mut self) -> Vec<u8> {
        let opcode = self.below(0x27) as u8;
        let ttl = BINARY_TTLS[self.below(BINARY_TTLS.len())].to_be_bytes();
        let number = |traffic: &mut Self| traffic.number().parse().unwrap_or(0u64).to_be_bytes();
        let (mut key, mut value) = (self.key(), String::new());
        let mut extras = match opcode {
            0x01..=0x03 | 0x11..=0x13 => [&number(self)[4..], &ttl].concat(),
            0x05 | 0x06 | 0x15 | 0x16 => [&number(self)[..], &number(self), &ttl].concat(),
            0x1c..=0x1e | 0x23 | 0x24 => ttl.to_vec(),
            _ => Vec::new(),
        };
        match opcode {
            0x01..=0x03 | 0x0e | 0x0f | 0x11..=0x13 | 0x19 | 0x1a => value = self.value(),
            0x07 | 0x08 | 0x17 | 0x18 if !self.one_in(10) => return self.binary(),
            0x07 | 0x08 | 0x0a | 0x0b | 0x17 | 0x18 | 0x1b | 0x1f | 0x20 | 0x25.. => key.clear(),
            _ => {}
        }
        if opcode < 0x1b && self.one_in(200) {
            extras.push(0);
        }
        let cas = if self.one_in(4) { self.token() } else { 0 };
        let (key, value) = (key.as_bytes(), Data::Bytes(value.as_bytes()));
        let (opaque, mut bytes) = (self.below(1000) as u32, Vec::new());
        Packet { opaque, cas, extras: &extras, key, value, ..Packet::new(opcode) }
            .encode(Packet::REQUEST, &mut bytes);
        bytes
    }
}

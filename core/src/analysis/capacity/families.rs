//! Sorting keys into families by their shape, such as `user:*:profile`.

use std::collections::{BTreeMap, HashMap};

use foldhash::fast::FixedState;

use crate::keys::key_text;

/// The most shapes that are told apart. Later ones fall back on their first word, and then on `*`.
const MAX_SHAPES: usize = 4096;

/// More shapes than this under one first word are taken for one family with varying words.
const MAX_SIBLINGS: usize = 12;

/// A word longer than this is taken for an identifier.
const LONGEST_WORD: usize = 20;

/// A `T` for each shape of key.
#[derive(Default)]
pub(super) struct Families<T> {
    indexes: HashMap<Vec<u8>, u32, FixedState>,
    values: Vec<T>,
    shape: Vec<u8>,
}

impl<T: Default> Families<T> {
    /// The number of `key`'s family.
    pub(super) fn index_of(&mut self, key: &[u8]) -> u32 {
        write_shape(key, &mut self.shape);
        if !self.indexes.contains_key(&self.shape) && self.values.len() >= MAX_SHAPES {
            let full = self.values.len() >= 2 * MAX_SHAPES;
            self.shape = if full { b"*".into() } else { stem(&self.shape) };
        }
        if let Some(&index) = self.indexes.get(&self.shape) {
            return index;
        }
        self.indexes.insert(self.shape.clone(), self.values.len() as u32);
        self.values.push(T::default());
        self.values.len() as u32 - 1
    }

    pub(super) fn at(&mut self, index: u32) -> &mut T {
        &mut self.values[index as usize]
    }

    /// The families by name, with `merge` joining those that differ only in varying words.
    pub(super) fn finish(mut self, merge: impl Fn(&mut T, T)) -> Vec<(String, T)> {
        let mut by_stem = BTreeMap::<Vec<u8>, BTreeMap<Vec<u8>, T>>::new();
        for (shape, index) in self.indexes {
            let value = std::mem::take(&mut self.values[index as usize]);
            by_stem.entry(stem(&shape)).or_default().insert(shape, value);
        }
        let mut families = Vec::new();
        for (stem, shapes) in by_stem {
            if shapes.len() <= MAX_SIBLINGS {
                families.extend(shapes.into_iter().map(|(shape, value)| (key_text(&shape), value)));
            } else {
                let mut sum = T::default();
                shapes.into_values().for_each(|value| merge(&mut sum, value));
                families.push((key_text(&stem), sum));
            }
        }
        families
    }
}

fn is_separator(byte: &u8) -> bool {
    byte.is_ascii() && !byte.is_ascii_alphanumeric()
}

/// A shape up to the end of its first word, then `*`.
fn stem(shape: &[u8]) -> Vec<u8> {
    let start = shape.iter().position(|byte| !is_separator(byte)).unwrap_or(shape.len());
    let end = shape[start..].iter().position(is_separator).map_or(0, |len| start + len + 1);
    let kept = &shape[..end];
    [kept.strip_suffix(b"*").unwrap_or(kept), b"*"].concat()
}

/// `key` with `*` for each number, hash or other identifier.
fn write_shape(key: &[u8], shape: &mut Vec<u8>) {
    shape.clear();
    for piece in key.split_inclusive(is_separator) {
        let (word, separator) =
            piece.split_at(piece.len() - usize::from(piece.last().is_some_and(is_separator)));
        let letters = word.iter().take_while(|byte| !byte.is_ascii_digit()).count();
        let is_hex = word.len() >= 8 && word.iter().all(u8::is_ascii_hexdigit);
        let kept = match word {
            _ if is_hex || letters > LONGEST_WORD => 0,
            _ if letters == word.len() => letters,
            // Short names such as `v2` and `i18n`.
            [b'v', b'0'..=b'9'] | [b'g'..=b'z', _, _, b'g'..=b'z'] => word.len(),
            _ if word[letters..].iter().all(u8::is_ascii_digit) => letters,
            _ => 0,
        };
        shape.extend_from_slice(&word[..kept]);
        shape.extend((kept < word.len()).then_some(b'*'));
        shape.extend_from_slice(separator);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(keys: impl IntoIterator<Item = String>) -> Vec<(String, u32)> {
        let mut families = Families::<u32>::default();
        for key in keys {
            let index = families.index_of(key.as_bytes());
            *families.at(index) += 1;
        }
        families.finish(|sum, more| *sum += more)
    }

    #[test]
    fn identifiers_become_stars() {
        for (key, shape) in [
            ("user:424132:profile", "user:*:profile"),
            ("session:526c2b5b0b130821e91a130fde26e27c", "session:*"),
            ("k0000123", "k*"),
            ("api/v2/i18n.de", "api/v2/i18n.de"),
            ("42", "*"),
        ] {
            assert_eq!(names([key.into()]), [(shape.into(), 1)]);
        }
    }

    #[test]
    fn varying_words_make_one_family() {
        let keys = ('g'..='z').map(|letter| format!("name:{letter}son"));
        assert_eq!(names(keys), [("name:*".into(), 20)]);
    }
}

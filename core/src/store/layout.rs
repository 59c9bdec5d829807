//! How large an item is, and which slab class takes it.

use super::StoreSettings;
use crate::Result;

/// The bytes in a slab page.
pub const PAGE_SIZE: u64 = 1 << 20;

/// The header of an item, and also of each piece of a split item.
pub(super) const HEADER: u32 = 48;

/// The line end that is stored with each value.
pub(super) const VALUE_END: u32 = 2;

const MAX_CLASSES: usize = 63;
const ALIGNMENT: u32 = 8;

/// Sizes below this find their class in a table.
const TABULATED: u32 = 8192;

/// The slab classes that some settings give. Classes are numbered from 1, as in `stats slabs`.
#[derive(Clone, Debug, PartialEq)]
pub struct SlabLayout {
    chunk_sizes: Vec<u32>,
    small_sizes: Box<[u8]>,
    overhead: u32,
    max_item_size: u32,
}

impl SlabLayout {
    /// The classes of a server started with `settings`.
    pub fn new(settings: &StoreSettings) -> Result<Self> {
        settings.check()?;
        let largest = settings.slab_chunk_max.0 as u32;
        let mut chunk_sizes = Vec::new();
        let mut size = HEADER + settings.min_space;
        while chunk_sizes.len() < MAX_CLASSES - 1
            && f64::from(size) < f64::from(largest) / settings.growth_factor
        {
            size = size.next_multiple_of(ALIGNMENT);
            chunk_sizes.push(size);
            size = (f64::from(size) * settings.growth_factor) as u32;
        }
        chunk_sizes.push(largest);
        let small_sizes = (0..=TABULATED / ALIGNMENT)
            .map(|step| first_that_fits(&chunk_sizes, step * ALIGNMENT) as u8)
            .collect();
        let overhead = HEADER + if settings.cas { 8 } else { 0 } + 1 + VALUE_END;
        let max_item_size = settings.max_item_size.0 as u32;
        Ok(Self { chunk_sizes, small_sizes, overhead, max_item_size })
    }

    /// The chunk size of each class, class 1 first.
    pub fn chunk_sizes(&self) -> &[u32] {
        &self.chunk_sizes
    }

    /// The size of an item, as `stats` counts it. Client flags other than 0 take four bytes.
    #[inline]
    pub fn item_size(&self, key_len: u64, value_len: u64, has_flags: bool) -> u64 {
        (u64::from(self.overhead) + key_len + 4 * u64::from(has_flags)).saturating_add(value_len)
    }

    /// The class that lists an item of `size`, or `None` if it is too large to store.
    pub fn class_of(&self, size: u64) -> Option<usize> {
        self.allows(size).then(|| self.index_of(size as u32) + 1)
    }

    /// The largest item, header and key included.
    pub fn max_item_size(&self) -> u64 {
        self.max_item_size.into()
    }

    /// The chunks that an item takes, as (index in [`Self::chunk_sizes`], how many), or `None` if it
    /// is too large. An item past the largest chunk is a head and its pieces.
    pub fn chunks_for(
        &self,
        key_len: u64,
        value_len: u64,
        has_flags: bool,
    ) -> Option<Vec<(usize, u64)>> {
        let size = Some(self.item_size(key_len, value_len, has_flags))
            .filter(|&size| self.allows(size))? as u32;
        if size <= self.largest_chunk() {
            return Some(vec![(self.index_of(size), 1)]);
        }
        let (data, room) = (value_len as u32 + VALUE_END, self.largest_chunk() - HEADER);
        Some(vec![
            (self.index_of(size - data + HEADER), 1),
            (self.chunk_sizes.len() - 1, (data / room).into()),
            (self.index_of(data % room + HEADER), (data % room > 0).into()),
        ])
    }

    #[inline]
    pub(super) fn allows(&self, size: u64) -> bool {
        size <= u64::from(self.max_item_size)
    }

    /// The class for `size`, counted from 0.
    #[inline]
    pub(super) fn index_of(&self, size: u32) -> usize {
        match self.small_sizes.get(size.div_ceil(ALIGNMENT) as usize) {
            Some(&index) => index.into(),
            None => first_that_fits(&self.chunk_sizes, size),
        }
    }

    #[inline]
    pub(super) fn largest_chunk(&self) -> u32 {
        self.chunk_sizes[self.chunk_sizes.len() - 1]
    }
}

fn first_that_fits(chunk_sizes: &[u32], size: u32) -> usize {
    chunk_sizes.partition_point(|&chunk| chunk < size).min(chunk_sizes.len() - 1)
}

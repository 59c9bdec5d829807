//! An array that stores only what differs from a default, until most of it does.

use foldhash::fast::FixedState;
use hashbrown::HashMap;

/// Arrays up to this length are always stored whole.
const SMALL: u32 = 1 << 16;

#[derive(Clone, Debug)]
pub(crate) struct Sparse<T> {
    /// Empty, or the first `span` elements.
    pub dense: Vec<T>,
    rest: HashMap<u32, T, FixedState>,
    span: u32,
}

impl<T: Copy> Sparse<T> {
    /// `default` must be the same function in every call on one array.
    pub(crate) fn new(span: u32, default: impl Fn(u32) -> T) -> Self {
        let dense = if span <= SMALL { (0..span).map(default).collect() } else { Vec::new() };
        Self { dense, rest: HashMap::default(), span }
    }

    #[inline(always)]
    pub(crate) fn get(&self, index: u32, default: impl Fn(u32) -> T) -> T {
        match self.dense.get(index as usize) {
            Some(&item) => item,
            None => self.get_sparse(index, default),
        }
    }

    #[inline(never)]
    fn get_sparse(&self, index: u32, default: impl Fn(u32) -> T) -> T {
        self.rest.get(&index).copied().unwrap_or_else(|| default(index))
    }

    #[inline]
    pub(crate) fn at(&mut self, index: u32, default: impl Fn(u32) -> T) -> &mut T {
        if self.dense.is_empty() && self.rest.len() > self.span as usize / 8 {
            self.store_whole(&default);
        }
        match self.dense.get_mut(index as usize) {
            Some(item) => item,
            None => self.rest.entry(index).or_insert_with(|| default(index)),
        }
    }

    #[cold]
    fn store_whole(&mut self, default: &dyn Fn(u32) -> T) {
        self.dense = (0..self.span).map(default).collect();
        for (index, item) in self.rest.extract_if(|&index, _| index < self.span) {
            self.dense[index as usize] = item;
        }
        self.rest.shrink_to_fit();
    }

    /// Makes every element `blank`, which is the default from now on.
    pub(crate) fn clear(&mut self, blank: T) {
        self.dense.fill(blank);
        self.rest.clear();
    }
}

//! What the engine can say about its memory. The counters have memcached's names.

/// What has happened in one slab class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClassCounters {
    /// Live items removed to make room.
    pub evicted: u64,
    /// Those of them that had a TTL.
    pub evicted_nonzero: u64,
    /// Those of them that were never read.
    pub evicted_unfetched: u64,
    /// The seconds for which the last of them had been idle.
    pub evicted_time: u32,
    /// Writes that found no memory.
    pub outofmemory: u64,
    /// Expired items freed at the end of a queue.
    pub reclaimed: u64,
    /// Expired items freed without ever being read.
    pub expired_unfetched: u64,
    /// Expired items freed by the crawler.
    pub crawler_reclaimed: u64,
    /// Items that the crawler looked at.
    pub crawler_items_checked: u64,
    /// Moves to the cold queue.
    pub moves_to_cold: u64,
    /// Moves to the warm queue.
    pub moves_to_warm: u64,
    /// Moves from the end of the warm queue to its start.
    pub moves_within_lru: u64,
    /// Times that a write had to free a chunk itself.
    pub direct_reclaims: u64,
}

/// What the page mover has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MoverCounters {
    /// Pages taken from a class.
    pub slabs_moved: u64,
    /// Items moved off such a page.
    pub rescues: u64,
    /// Pieces of split items moved off such a page.
    pub chunk_rescues: u64,
    /// Live items lost with such a page. memcached does not count them as evictions.
    pub evictions_nomem: u64,
}

/// One slab class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClassFigures {
    /// Its number, from 1.
    pub id: usize,
    /// The bytes in each chunk.
    pub chunk_size: u32,
    /// The chunks in each page.
    pub chunks_per_page: u32,
    /// The pages it holds.
    pub pages: u64,
    /// Chunks that hold an item or a piece of one.
    pub used_chunks: u64,
    /// Chunks that hold nothing.
    pub free_chunks: u64,
    /// The items listed here, expired ones included until they are found.
    pub items: u64,
    /// The items in the hot, warm and cold queues.
    pub queue_items: [u64; 3],
    /// The seconds for which the last item of each of those queues has been idle.
    pub queue_ages: [u32; 3],
    /// The sizes of its items, summed.
    pub bytes: u64,
    /// Bytes lost to rounding items up to the chunk size, and at the ends of pages.
    pub wasted_bytes: u64,
    /// What has happened in it.
    pub counters: ClassCounters,
}

/// A whole server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryFigures {
    /// The items held, expired ones included until they are found.
    pub items: u64,
    /// Their sizes, summed.
    pub bytes: u64,
    /// The pages taken from the system, which can exceed `-m` by one for each class.
    pub pages: u64,
    /// Those of them that belong to no class at present.
    pub pooled_pages: u64,
    /// Whether a class has ever been refused a page.
    pub filled: bool,
    /// Bytes lost to rounding items up to the chunk size, and at the ends of pages.
    pub wasted_bytes: u64,
    /// Items ever stored.
    pub total_items: u64,
    /// Live items removed to make room, as `stats` counts them.
    pub evictions: u64,
    /// Writes that found no memory.
    pub out_of_memory: u64,
    /// What the page mover has done.
    pub mover: MoverCounters,
}

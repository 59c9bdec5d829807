//! One module per question. Each lists its entries for the table in [`crate::operations`].

pub mod capacity;
pub mod doctor;
pub mod migration;
pub mod placement;
pub mod store;
pub mod sync;

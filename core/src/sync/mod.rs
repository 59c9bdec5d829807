//! A database, its caches and the programs between them.

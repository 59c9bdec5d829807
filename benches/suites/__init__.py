"""Each module has `rows()`, which yields its results."""

"""pandas, polars and Arrow; weights, groups and keys."""

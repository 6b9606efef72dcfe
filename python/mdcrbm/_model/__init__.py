"""A fitted model and its stored notes."""

"""Column types, and their cells."""

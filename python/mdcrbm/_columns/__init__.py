"""Column types, and their cells."""


def __getattr__(name: str) -> object:
    """Pickles of 0.2.0 look for the column types here."""
    if name not in ("Binary", "Categorical", "Count", "Cyclic", "Ignore", "Ordinal", "Real"):
        raise AttributeError(name)
    from . import types

    return getattr(types, name)

"""Numbers and lists as the verdict and the page spell them."""

from collections.abc import Sequence


def percent(share: float) -> str:
    digits = 0 if round(share, 9) in (0, 1) else 1 if abs(share) >= 0.001 else 2
    return f"{share:.{digits}%}".replace("-", "\N{MINUS SIGN}")


def amount(value: float, digits: int = 3) -> str:
    text = f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) - 0.05 else f"{value:#.{digits}g}"
    return text.replace("-", "\N{MINUS SIGN}")


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def series(items: Sequence[str], most: int = 5, last: str = "and") -> str:
    shown = [*items[: most - 1], f"{len(items) - most + 1} more"] if len(items) > most else items
    return f" {last} ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def crossed(names: Sequence[str]) -> str:
    return " \N{MULTIPLICATION SIGN} ".join(names)

"""What all figures share. Matplotlib is slow to import, so import this module only to draw."""

from matplotlib.figure import Figure

# Okabe and Ito's colours, which people with any common colour blindness tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#F0E442", "#000000")


def new_figure(width: float, height: float) -> Figure:
    """In inches. It is not known to pyplot, so it needs no window and is freed like any object."""
    return Figure((width, height), layout="constrained")


def literal(text: object) -> str:
    """A user's label, which Matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")

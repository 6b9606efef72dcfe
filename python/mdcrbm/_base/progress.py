"""Progress bars."""

import sys
from typing import Any


def progress_bar(shown: bool | None, **options: Any) -> Any:
    """None shows it in a terminal or notebook."""
    from tqdm import tqdm

    if shown is None:
        shown = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    return tqdm(disable=not shown, **options)

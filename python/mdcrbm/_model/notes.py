"""What a model file keeps for Python."""

import dataclasses
import json
from typing import Annotated, Any

from .._base.records import Key, to_stored

ENOUGH_SUPPORT = 10
MOST_RECALL = 0.01
SKIPPED = "(skipped)"  # in place of a label
LENGTH = "(trip length)"  # in place of a column, among the controls


@dataclasses.dataclass(frozen=True)
class Notes:
    """What the core stores for us without reading it."""

    # Pairs, because JSON objects lose their order.
    schema: Annotated[list[tuple[str, dict[str, Any]]], Key("schema")]
    storage: Annotated[list[dict[str, Any]], Key("storage")]
    # Training rows in each state, counted up to ENOUGH_SUPPORT. Derived columns may have none.
    support: Annotated[list[list[int]], Key("support")]
    frame_kind: Annotated[str, Key("frame_kind")]
    settings: Annotated[dict[str, Any], Key("settings")]
    declared: Annotated[dict[str, Any], Key("declared")]  # links and rules
    recipe: Annotated[dict[str, Any], Key("recipe")]
    history: Annotated[list[tuple[str, list[float | None]]], Key("history")]
    # The names of the weight and group columns.
    roles: Annotated[dict[str, str | None], Key("roles")]
    rows: Annotated[int, Key("rows")]
    total_weight: Annotated[float, Key("total_weight")]
    n_parameters: Annotated[int, Key("n_parameters")]
    mixing: Annotated[dict[str, float], Key("mixing")]
    links: Annotated[dict[str, str], Key("links")]  # descriptions, by derived column
    rules: Annotated[list[str], Key("rules")]
    # Column, label, goal, before, after. Of a total over two columns, the first two are lists.
    controls: Annotated[list[tuple[Any, Any, float, float, float]], Key("controls")]
    ties: Annotated[list[str], Key("ties")] = dataclasses.field(default_factory=list)
    skips: Annotated[dict[str, str], Key("skips")] = dataclasses.field(default_factory=dict)
    # By column, what its known cells were worth in independent ones. 0 if it is hidden.
    known: Annotated[list[float], Key("known")] = dataclasses.field(default_factory=list)
    # The warning that zones have no map, and need one.
    unmapped: Annotated[str, Key("unmapped")] = ""

    def to_json(self) -> str:
        return json.dumps(to_stored(self), allow_nan=False)


def spelt(one_or_both: str | list[str]) -> str:
    """The column or the label of a control total."""
    return one_or_both if isinstance(one_or_both, str) else ", ".join(one_or_both)

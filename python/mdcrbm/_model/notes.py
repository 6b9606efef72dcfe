"""What a model file keeps for Python."""

import dataclasses
import json
from typing import Any

ENOUGH_SUPPORT = 10


@dataclasses.dataclass(frozen=True)
class Notes:
    """What the core stores for us without reading it."""

    schema: list[tuple[str, dict[str, Any]]]  # pairs, because JSON objects lose their order
    storage: list[dict[str, Any]]
    support: list[list[int]]  # training rows in each free state, counted up to ENOUGH_SUPPORT
    frame_kind: str
    settings: dict[str, Any]
    declared: dict[str, Any]  # links and rules
    recipe: dict[str, Any]
    history: list[tuple[str, list[float | None]]]
    roles: dict[str, str | None]  # the names of the weight and group columns
    rows: int
    total_weight: float
    n_parameters: int
    mixing: dict[str, float]
    links: dict[str, str]  # descriptions, by derived column
    rules: list[str]
    controls: list[tuple[str, str, float, float, float]]  # column, label, goal, before, after

    def to_json(self) -> str:
        return json.dumps(vars(self), allow_nan=False)


MOST_RECALL = 0.01

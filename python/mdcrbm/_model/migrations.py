"""Opens what earlier releases stored.

A model file of version 1 is one of version 2 with keys left out, which take their defaults. A
pickle of 0.2.0 holds that release's objects, and names modules that are gone. This module stands
in for those, so `import mdcrbm` loads it, and it must load no NumPy.
"""

import pkgutil
import sys
from typing import Any

for _gone in ("_fitted", "_links", "_reading", "_recipe", "_schema"):
    sys.modules[f"mdcrbm.{_gone}"] = sys.modules[__name__]


class Attributes:
    """An object of 0.2.0, without its behaviour."""

    from_bytes = bytes


def __getattr__(name: str) -> Any:
    if name in ("Declarations", "Declared", "Fitted", "Settings"):
        return Attributes
    if name == "File":
        return pkgutil.resolve_name("mdcrbm:File")
    raise AttributeError(name)


def allow_empty_syntax_nodes() -> None:
    """0.2.0 pickled its formulas' syntax trees, each node as a call without arguments.

    Python 3.15 refuses such a call, and `pickle` lets us stand in for no class of `ast`.
    """
    import ast

    def start(node: ast.AST, /, *values: Any, **fields: Any) -> None:
        if values or fields:
            ast.AST.__init__(node, *values, **fields)

    for kind in (ast.expr, ast.keyword):
        kind.__init__ = start  # type: ignore[assignment]


def from_pickle_of_0_2(state: dict[str, Any]) -> tuple[dict[str, Any], bytes | None]:
    """A model's arguments, and its file if it was fitted. They are taken out of `state`."""
    declared, fitted = vars(state.pop("_declared")), state.pop("_model")
    del state["_kind_override"]
    if "_settings" in state:
        links = {name: link and {link.kind: link.parts} for name, link in declared["links"].items()}
        return vars(state.pop("_settings")) | {
            "schema": declared["columns"],
            "links": declared["find_links"] and links,
            "rules": declared["rules"],
        }, fitted

    def texts(formulas: dict[Any, Any]) -> dict[Any, str]:
        return {key: vars(formula)["text"] for key, formula in formulas.items()}

    plain = "choice", "hidden", "attitudes", "fixed", "bounds", "penalty", "starts", "seed"
    return {name: declared[name] for name in plain} | {
        "utilities": {label: texts(terms) for label, terms in declared["utilities"].items()},
        "available": texts(declared["available"]),
        "traits": [vars(formula)["text"] for formula in declared["traits"]],
    }, fitted and fitted.model.serialise()

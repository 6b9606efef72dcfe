"""How far a model can be trusted: checks against held-out rows, a verdict and a page."""

from typing import Any

from . import evaluation
from .evaluation import Evaluation
from .scoring import floors, log_loss, score

__all__ = ["Evaluation", "evaluate", "floors", "log_loss", "score"]


def evaluate(model: Any, test: Any, **options: Any) -> Evaluation:
    options |= {"threads": model._threads(), "history": model.history}
    return evaluation.evaluate(model._fitted, test, **options)

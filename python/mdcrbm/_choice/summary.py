"""The report on an estimation, and the value of time."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from .._base.errors import InputError, nearest
from .._frames.frame import NativeFrame, table_of
from .declaration import DEFAULT_DRAWS
from .fitted import UNIDENTIFIED, FittedChoice, agreeing, normal_quantile

CURVED = ("log", "exp", "**")


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def value_of_time(
    fitted: FittedChoice, time: str, cost: str, scale: float, level: float
) -> Interval:
    """With Fieller's interval, which stays right where the cost coefficient is imprecise."""
    require_coefficients(fitted, "Value of time", time, cost)
    if obstacle := money_obstacle(fitted, cost, time):
        raise InputError(f"There is no value of time, since {obstacle}.")
    places = [fitted.design.coefficients.index(name) for name in (time, cost)]
    top, bottom = fitted.parameters[places]
    spread = normal_quantile(level) ** 2 * fitted.covariance[np.ix_(places, places)]
    a, b, c = bottom**2 - spread[1, 1], top * bottom - spread[0, 1], top**2 - spread[0, 0]
    value = float(scale * top / bottom)
    if a <= 0:
        return Interval(value, -math.inf, math.inf)
    half = math.sqrt(max(b**2 - a * c, 0))
    return Interval(value, float(scale * (b - half) / a), float(scale * (b + half) / a))


def require_coefficients(fitted: FittedChoice, role: str, *names: str) -> None:
    for name in names:
        if name not in fitted.design.coefficients:
            hint = nearest(name, fitted.design.coefficients)
            raise InputError(f"{role}: there is no coefficient {name!r}. {hint}")


def money_obstacle(fitted: FittedChoice, cost: str, *others: str) -> str | None:
    """Why utility, or the other coefficients, cannot be put in terms of money."""
    if fitted.design.tastes.get(cost) == "normal":
        return f"{cost!r} is normal, and so near 0 for some people. Make it lognormal"
    for name in (*others, cost):
        if fitted.remarks[name] in UNIDENTIFIED:
            return f"{name!r} is not identified"
        for term in (fitted.design.features[i] for i in fitted.design.terms):
            if term.name == name and any(step in CURVED for step in term.program):
                return f"{term.formula} is not linear"
    return f"{cost!r} is 0" if fitted.estimates[cost] == 0 else None


@dataclasses.dataclass(frozen=True, repr=False)
class Summary:
    """Print it, or read its fields. `table` has a row for each named parameter."""

    table: NativeFrame
    log_likelihood: float
    choice_log_likelihood: float
    null_log_likelihood: float
    rho_squared: float
    aic: float
    bic: float
    values_of_time: dict[str, Interval]
    unidentified: list[str]
    _text: str

    def __repr__(self) -> str:
        return self._text


def summarise(
    fitted: FittedChoice, times: list[str] | None, cost: str, scale: float, kind: str
) -> Summary:
    notes, coefficients = fitted.notes, fitted.design.coefficients
    if times is None:
        times = [
            name for name in coefficients if "time" in name.split("_") and cost in coefficients
        ]
        times = [name for name in times if not money_obstacle(fitted, cost, name)]
    values = {name: value_of_time(fitted, name, cost, scale, 0.95) for name in times}

    plain = np.array([remark is None for remark in notes.remarks], bool)
    errors = {name: np.where(plain, column, np.nan) for name, column in notes.errors}
    estimates = np.array(list(fitted.estimates.values()))
    with np.errstate(divide="ignore", invalid="ignore"):
        t = (estimates - np.isin(notes.names, _scales(fitted))) / errors[notes.errors[-1][0]]
    columns = {
        "estimate": estimates,
        **{f"{name}_error": column for name, column in errors.items()},
        "t": t,
        "p": np.array([math.erfc(abs(value) / math.sqrt(2)) for value in t]),
    }
    count = notes.effective_parameters
    null = math.nan if fitted.design.declared.budget else notes.null_log_likelihood
    summary = Summary(
        table=table_of({"parameter": notes.names, **columns, "remark": notes.remarks}, kind),
        log_likelihood=notes.log_likelihood,
        choice_log_likelihood=notes.choice_log_likelihood,
        null_log_likelihood=null,
        rho_squared=1 - notes.choice_log_likelihood / null if null else math.nan,
        aic=2 * count - 2 * notes.log_likelihood,
        bic=count * math.log(notes.rows) - 2 * notes.log_likelihood,
        values_of_time=values,
        unidentified=[n for n, remark in fitted.remarks.items() if remark in UNIDENTIFIED],
        _text="",
    )
    ratio = f"{'' if scale == 1 else f'{scale:g} * '}{{}} / {cost}"
    parts = [[describe(fitted)], _table_lines(fitted, columns), _fit_lines(fitted, summary, ratio)]
    return dataclasses.replace(summary, _text="\n\n".join(map("\n".join, parts)))


def _scales(fitted: FittedChoice) -> list[str]:
    return [f"{name}: scale" for name in fitted.design.nests]


def describe(fitted: FittedChoice) -> str:
    design, declared, notes = fitted.design, fitted.design.declared, fitted.notes
    logit = f"{'mixed ' * bool(design.tastes)}{'nested ' * bool(design.nests)}logit".capitalize()
    kind = "ICLV model" if declared.attitudes else "Conditional RBM" if declared.hidden else logit
    noun = "good" if declared.budget else "zone" if declared.origin else "alternative"
    counts = {
        noun: design.outcome.states,
        "attitude": len(declared.attitudes),
        "hidden unit": declared.hidden,
        "nest": len(design.nests),
        "random coefficient": len(design.tastes),
        "draw": (declared.draws or DEFAULT_DRAWS) * bool(design.tastes),
    }
    parts = [f"{count:,} {name}{'s' * (count > 1)}" for name, count in counts.items() if count]
    text = "MDCEV model" if declared.budget else f"{kind} of {declared.choice!r}"
    unit = "weighted " * bool(notes.roles["weight"]) + ("cases" if declared.case else "rows")
    text += f" ({', '.join(parts)}), fitted on {notes.rows:,} {unit}"
    text += f" in {notes.groups:,} groups" if notes.groups else ""
    return text + ", then calibrated" * notes.calibrated


def _table_lines(fitted: FittedChoice, columns: dict[str, np.ndarray]) -> list[str]:
    width = max(map(len, fitted.notes.names), default=0)
    formats = {"t": "8.2f", "p": "7.3f"}
    titles = [
        name.removesuffix("_error").rjust(len(format(0, formats.get(name, "11g"))))
        for name in columns
    ]
    lines = [" " * width + "".join(titles)]
    for i, (name, remark) in enumerate(fitted.remarks.items()):
        shown = ["estimate"] if remark else columns
        cells = [format(columns[title][i], formats.get(title, "#11.4g")) for title in shown]
        lines.append(name.ljust(width) + "".join(cells) + (f"  {remark}" if remark else ""))
    against = ", and test a nest's scale against 1" * bool(fitted.design.nests)
    lines.append(f"t and p use the {fitted.notes.errors[-1][0]} errors{against}.")
    if "lognormal" in fitted.design.tastes.values():
        lines.append("A lognormal coefficient has its median, and the spread of its logarithm.")
    return lines


def _fit_lines(fitted: FittedChoice, summary: Summary, ratio: str) -> list[str]:
    declared, notes = fitted.design.declared, fitted.notes
    lines = {"Log-likelihood": f"{summary.log_likelihood:.3f}"}
    if declared.attitudes:
        lines["  of the choices alone"] = f"{summary.choice_log_likelihood:.3f}"
    if not declared.budget:
        lines["  of equal shares"] = f"{summary.null_log_likelihood:.3f}"
        lines["Rho squared"] = f"{summary.rho_squared:.4f}"
    lines["Parameters"] = f"{notes.n_parameters:,}"
    if abs(notes.effective_parameters - notes.n_parameters) > 0.5:
        lines["Parameters"] += f", in effect {notes.effective_parameters:.1f}"
    lines |= {"AIC": f"{summary.aic:.1f}", "BIC": f"{summary.bic:.1f}"}
    if declared.units or len(notes.starts) > 1:
        lines["Starts at this maximum"] = f"{agreeing(notes.starts)} of {len(notes.starts)}"
    for name, (value, low, high) in summary.values_of_time.items():
        title = f"Value of time, {ratio.replace('{}', name, 1)}"
        lines[title] = f"{value:.4g} (95%: {low:.4g} to {high:.4g})"
    width = max(map(len, lines))
    return [f"{title.ljust(width)}  {text}" for title, text in lines.items()]

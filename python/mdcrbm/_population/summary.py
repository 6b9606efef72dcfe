"""What `fit` made of a survey, in words."""

from typing import Any

from .._base.errors import listing
from .fitted import FittedPopulation

ROLES = "home purpose origin_purpose mode origin destination distance departure arrival duration"


def summary(fitted: FittedPopulation) -> str:
    plan, notes, columns = fitted.plan, fitted.notes, fitted.model.columns
    lines = [f"A population model with {notes.n_parameters:,} parameters."]
    for table, fields in fitted.fields.items():
        keys = notes.roles.values()
        rest = [name for name in notes.names[table] if name not in fields and name not in keys]
        left_out = f". Left out: {listing(rest)}" if rest else ""
        lines.append(f"{table.capitalize()}: {listing(fields, len(fields))}{left_out}")
    named = {role.replace("_", " "): fitted.name_of(role) for role in ROLES.split()}
    if roles := [f"{role} is {name!r}" for role, name in named.items() if name]:
        lines.append(f"Roles: {', '.join(roles)}")
    lines += [_tally(tally, fitted) for tally in plan["tallies"]]
    if fitted.has_days:
        purposes = columns[plan["purpose"]].labels
        lines.append(f"The purpose {purposes[plan['home_purpose']]!r} is home")
        for column in sorted(set(plan["usual"]) - {-1}):
            own = [name for name, at in zip(purposes, plan["usual"], strict=True) if at == column]
            lines.append(f"Trips for {listing(own)} mostly end in {columns[column].name!r}")
        lines.append(faults(notes.faults))
    return "\n".join(lines)


def faults(counts: dict[str, int]) -> str:
    found = ", ".join(f"{n:,} {what}" for what, n in counts.items() if n and what != "days")
    return f"Of {counts['days']:,} days with trips, {found or 'all hold together'}"


def _tally(tally: dict[str, Any], fitted: FittedPopulation) -> str:
    columns = fitted.model.columns
    source = columns[tally["source"]]
    if tally["source"] < 0:
        what = "the number of members"
    elif tally["values"]:
        counted = [label for label, n in zip(source.labels, tally["values"], strict=True) if n]
        what = f"the number of members whose {source.name!r} is {listing(counted)}"
    elif tally["range"]:
        low, high = tally["range"]
        bound = f"at most {high:g}" if -low > high else f"at least {low:g}"
        what = f"the number of members whose {source.name!r} is {bound}"
    else:
        whose = "the first member's" if tally["first_only"] else "the sum of the members'"
        what = f"{whose} {source.name!r}"
    what += f", plus {columns[tally['plus']].name!r}" if tally["plus"] >= 0 else ""
    return f"{columns[tally['column']].name!r} is {'' if tally['always'] else 'often '}{what}"

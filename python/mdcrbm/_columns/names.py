"""What a column's name suggests."""

import functools
import re

# Patterns are searched in the name's lower-case words, joined by single spaces.
UNIT = (
    "trip|tour|leg|journey|person|pers|individual|respondent|user|member|household|house|hh|"
    "family|vehicle|veh|car|card|device|case|record|row|obs|sample|samp|survey"
)
ID = re.compile(
    rf"\b(id|ids|id ent|ident|identifier|uuid|guid|key)\b|({UNIT}) ?(id|no|num|nr|number)$|^perno$"
)
UNIT_NAME = re.compile(f"{UNIT}|^perno$")
ROW_LABEL = re.compile(rf"^(({UNIT})|index|unnamed \d+|)$")
WEIGHT = re.compile(
    r"weight|wgt|\bwt|wt\b|expansion|\bexp ?fac|\bfexp?\b|\bpond|"
    r"\bpeso\b|\bpoids|^fe |gewicht"
)
MASS = re.compile(r"\b(kg|lbs?|tons?|tonnes?|gross|cargo|body|curb|kerb|weighted)\b")
LABEL = re.compile(
    r"(zone|zona|taz|maz|district|borough|tract|ward|region|county|zip|postcode|ucod|code|type|"
    r"class|category|mode|purpose|origin|orig|destination|dest|location|station|stop|route|line|"
    r"area|weekday|dow|day|day of week|month|sex|gender|status)( ?(id|no|num|number))?$"
    r"|^(zone|zona|taz|mode|purpose) (o|d|from|to|start|end|home|work|main|\d+)$"
    r"|^(sub)?(zona|ucod|modo\d?|motivo|tipo)\b"
)
MAGNITUDE = re.compile(
    r"\b(n|nb|no of|num|number|count|size|cars|vehicles|bikes|trips|stops|legs|passengers|persons|"
    r"children|adults|workers|transfers|interchanges|age|years?|km|kmh|m|metres|meters|miles?|"
    r"mins?|minutes|s|secs?|seconds|hours?|time|fare|cost|price|amount|income|speed|length)\b"
    r"|dist(?!rict)|duration|(cnt|count|time\d*)\b"
)
CLOCK = re.compile(
    r"depart|arriv|\b(dep|arr|hour|clock|time of day|tod)\b"
    r"|(start?|strt|end|arr|dep) ?(time|hour)|\b(start|end)$"
)
NOT_CLOCK = re.compile(r"duration|dist|delay|wait|travel|\bper\b|late|early|gap|length|speed")
END = re.compile(
    r"\b(o|d|pu|do|from|to|start|end|pickup|dropoff)\b|orig(in)?|dest(ination)?|(?<=why)(from|to)"
)


@functools.lru_cache(maxsize=4096)
def words_of(name: str) -> str:
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", parted.lower()))


def are_two_ends(first: str, second: str) -> bool:
    """Whether two names differ only as origin and destination do."""
    a, b = (words_of(name) for name in (first, second))
    return a != b and END.sub("*", a) == END.sub("*", b)


# Speed is distance over duration, and duration is distance over speed. Names tell which to derive.
RATE = re.compile(r"speed|velocity|kmh|mph|\bper\b|rate|vitesse")

"""What a column's name suggests."""

import functools
import re

# Patterns are searched in the name's lower-case words, joined by single spaces.
UNIT = (
    "trip|tour|leg|journey|person|pers|individual|respondent|user|member|household|house|hh|"
    "family|vehicle|veh|car|card|device|case|record|row|obs|sample|samp|survey"
)
PEOPLE = (
    "household|house|hh|family|person|pers|individual|respondent|user|member|samp|sample|"
    "haushalt|hogar|persona|pessoa|domic[ií]lio|familia|m[eé]nage|individu|huishouden|famiglia"
)
RESPONDENT = re.compile(rf"^(id ?)?({PEOPLE})( ?(id|no|num|nr|number|key))?$|^id$")
PERSONAL = re.compile(
    r"^((first|last|given|family|full|person|respondent) ?|sur|vor|nach)name$|^(pr[eé]nom|apellido)"
    r"|phone|tel[eé]fon|e ?mail|address|adresse"
)
ID = re.compile(
    rf"\b(id|ids|id ent|ident|identifier|uuid|guid|key)\b|({UNIT}) ?(id|no|num|nr|number)$|^perno$"
)
UNIT_NAME = re.compile(f"{UNIT}|^perno$")
ROW_LABEL = re.compile(rf"^(?!car$)(({UNIT}|{PEOPLE})|index|unnamed \d+|)$")
WEIGHT = re.compile(
    r"weight|wgt|\bwt|wt\b|expansion|\bexp ?fac|\bfexp?\b|\bpond|"
    r"\bpeso\b|\bpoids|^fe |gewicht"
)
MASS = re.compile(r"\b(kg|lbs?|tons?|tonnes?|gross|cargo|body|curb|kerb|weighted)\b")
LABEL = re.compile(
    r"(zone|zona|taz|maz|district|borough|tract|ward|region|county|zip|postcode|ucod|code|type|"
    r"class|category|mode|purpose|origin|orig|destination|dest|location|station|stop|route|line|"
    r"area|node|lsoa|msoa|puma|weekday|dow|day|day of week|month|sex|gender|status)"
    r"( ?(id|no|num|number))?$"
    r"|^(zone|zona|taz|mode|purpose) (o|d|from|to|start|end|home|work|main|\d+)$"
    r"|^(sub)?(zona|ucod|modo\d?|motivo|tipo)\b|^cod"
)
NOT_LABEL = re.compile(r"\b(per|n|num|dist\w*|time) ")
POSITION = re.compile(r"\b(x|y|lat|lon|lng|latitude|longitude|easting|northing)\b|stamp|epoch")
MAGNITUDE = re.compile(
    r"\b(n|nb|no of|num|number|count|size|cars|vehicles|bikes|trips|stops|legs|passengers|persons|"
    r"children|adults|workers|transfers|interchanges|age|years?|km|kmh|m|metres|meters|miles?|"
    r"mins?|minutes|s|secs?|seconds|hours?|time|fare|cost|price|amount|income|speed|length)\b"
    r"|\b(alter|edad|idade|[aâ]ge|leeftijd)\b|dist(?!rict)|duration|delay|\border\b|(cnt|count|time\d*)\b"
)
CLOCK = re.compile(
    r"depart|arriv|\b(dep|arr|hour|clock|time of day|tod)\b"
    r"|(start?|strt|end|arr|dep) ?(time|hour)|\b(start|end)$"
    r"|abfahrt|ankunft|uhrzeit|sa[ií]da|chegada|salida|llegada|\b(hora|heure)\b|vertrek|aankomst"
)
NOT_CLOCK = re.compile(r"duration|dist|delay|wait|travel|\bper\b|late|early|gap|length|speed")
END = re.compile(
    r"\b(o|d|pu|do|from|to|start|end|pickup|dropoff)\b|orig(in)?|dest(ination)?|(?<=why)(from|to)"
)

# Speed is distance over duration, and duration is distance over speed. Names tell which to derive.
RATE = re.compile(r"speed|velocity|kmh|mph|\bper\b|rate|vitesse")
LEVEL_OF_SERVICE = re.compile(r"\b(time|cost|fare|price)s?\b")

# Roles. Of a role's patterns, the first that some column matches decides.
FIRST_END = re.compile(r"\b(o|pu|start|pickup|von|de)\b|orig|from|quell")
ZONE = re.compile(r"zon[ae]|\b(taz|maz|lsoa|msoa|puma|tract|district|borough|ward|bezirk)\b")
NOT_PLACE = re.compile(r"purp|why|activ|motiv|zweck|mode|type|day|hour|time|month")
PLACES = {
    "home": re.compile(r"home|resid|\bdom(icil\w*)?\b|hogar|wohn|\b(hh|household)\b"),
    "work": re.compile(r"work|employ|\bjob|trab|travail|arbeit"),
    "school": re.compile(r"school|educ|\besc(ola|uela)?\b|[eé]cole|schule"),
}
MODE = re.compile(r"mode\b|\bmodo|trptrans|transport|verkehrsmittel|\bhvm\b|vervoer")
MODE_LABEL = re.compile(
    r"\b(walk|foot|bike|bicycle|cycl|car\b|driv|auto|bus|rail|train|metro|transit|taxi|vélo|pied)"
)
PURPOSE = (re.compile(r"purp|motiv|motif|zweck|prop[oó]sito|whyto"), re.compile(r"\bwhy|activity"))
DISTANCE = (
    re.compile(r"dist(?!ri[ck]?t)|length|longueur|laenge|länge|entfernung|afstand"),
    re.compile(r"(km|miles?|met(re|er)s)\b"),
)
NOT_DISTANCE = re.compile(r"speed|\bper\b|\bkm h\b|cost|price|fare")
DURATION = (
    re.compile(r"dura[tcç]|dur[eé]e|dauer|\bdur\b|(travel|trip|trav) ?time|trvlcmin|reistijd"),
    re.compile(r"\b(minutes|mins)\b"),
)
DEPARTURE = re.compile(
    r"d[eé]part|\bdep|start?\b|start ?t|strt|pickup|abfahrt|beginn|sa[ií]da|salida|inicio|vertrek"
)
ARRIVAL = re.compile(r"arriv|\barr|\bend|dropoff|ankunft|cheg|llegada|\bfin\b|aankomst")


@functools.lru_cache(maxsize=4096)
def words_of(name: str) -> str:
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", parted.lower()))


def are_two_ends(first: str, second: str) -> bool:
    """Whether two names differ only as origin and destination do."""
    return words_of(first) != words_of(second) and _without_end(first) == _without_end(second)


@functools.lru_cache(maxsize=4096)
def _without_end(name: str) -> str:
    return END.sub("*", words_of(name))

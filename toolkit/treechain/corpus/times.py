"""Times as people write them, to instants in UTC. A time without a zone is taken as UTC."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import MAXYEAR, MINYEAR, datetime, timedelta

import pandas as pd

from treechain.errors import InputError

DATE_ORDERS = ("dmy", "mdy", "ymd")
_ISO_DATE = r"(?:\d{4}-\d\d-\d\d|\d{8}T)"
_SHORT_DATE = re.compile(r"(\d\d?)[/.-] ?(\d\d?)[/.-] ?(\d{4}|\d\d)")
_DATE_AND_CLOCK = re.compile(
    r"""(?P<date>.+?)
    (?: (?:T|,?\s+(?:at\s+)?) (?P<hour>\d\d?):(?P<minute>[0-5]\d)
        (?::(?P<second>[0-5]\d(?:\.\d+)?))?
        \s* (?:(?P<half>[ap])\.?m\.?)? \s* (?:Z|UTC|GMT)?
        (?: (?P<sign>[+-]) (?P<zone_hours>[01]?\d) :? (?P<zone_minutes>[0-5]\d)? )?
    )?""",
    re.VERBOSE | re.IGNORECASE,
)
_WEEKDAY_OR_ORDINAL = re.compile(
    r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|(?<=sep)t\b", re.IGNORECASE
)
_SPELLED_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_UNIX_EPOCH, _SPREADSHEET_EPOCH = datetime(1970, 1, 1), datetime(1899, 12, 30)


def parse_times(cells: "pd.Series[str]", date_order: str | None) -> "pd.Series[pd.Timestamp]":
    """The instants of `cells`, which are indexed by row number. A blank cell gives NaT."""
    iso = cells.where(cells.str.match(_ISO_DATE))
    times = pd.to_datetime(iso, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    unread = (times.isna() & cells.ne("")).to_numpy()
    others = cells[unread]
    if others.empty:
        return times
    distinct = others.drop_duplicates()
    parts = [_DATE_AND_CLOCK.fullmatch(cell) for cell in distinct.tolist()]
    dates = {part["date"]: row for row, part in zip(distinct.index, parts, strict=True) if part}
    order = date_order or _infer_order(dates.items())
    days = {date: _parse_date(date, order) for date in dates}
    instants = {}
    for row, cell, part in zip(distinct.index, distinct.tolist(), parts, strict=True):
        if _is_packed_time(cell):
            raise InputError(
                f"row {row}: {cell} is ambiguous, Unix milliseconds or YYYYMMDDhhmm: "
                "write it as 2026-08-30T14:05"
            )
        day, clock = (days[part["date"]], _parse_clock(part)) if part else (None, None)
        if day is None or clock is None or not MINYEAR < day.year < MAXYEAR:
            reading = f" in the order {order}" if order else ""
            raise InputError(
                f"row {row}: cannot read {cell[:60]!r} as a time{reading}: "
                "write it as 2026-08-30 or 2026-08-30T14:05:00+02:00"
            )
        instants[cell] = day + clock
    times[unread] = pd.to_datetime(others.map(instants), utc=True).dt.as_unit("us").array
    return times


def join_dates(dates: "pd.Series[str]", times: "pd.Series[str]") -> "pd.Series[str]":
    """`times`, each after its date if they are only times of day."""
    if not times.str.match(r"\d\d?:\d\d|$").all():
        return times
    days = dates.str.replace(r"[ T]00:00:00(\.0+)?Z?$", "", regex=True)  # dates typed as instants
    return (days + " " + times).str.strip()


def day_ends(
    cells: "pd.Series[str]", times: "pd.Series[pd.Timestamp]"
) -> "pd.Series[pd.Timestamp]":
    """The parsed `times`, with each bare date among the `cells` moved to its last moment."""
    has_clock = cells.str.contains(r":|\dT\d|^\d{9}|^\d{5}\.\d")
    return times.where(has_clock, times + timedelta(days=1, microseconds=-1))


def _is_packed_time(cell: str) -> bool:
    with suppress(ValueError):
        return len(cell) == 12 and datetime.strptime(cell, "%Y%m%d%H%M").year < 2200
    return False


def _infer_order(dates: Iterable[tuple[str, int]]) -> str | None:
    """The one order that fits all dates like 03/04/2026. Where two fit and differ, refuse."""
    short = [(date, row) for date, row in dates if _SHORT_DATE.fullmatch(date)]
    if not short:
        return None
    readings = {order: [_parse_date(date, order) for date, _ in short] for order in DATE_ORDERS}
    misfits = {order: days.count(None) for order, days in readings.items()}
    best, *rivals = [order for order in DATE_ORDERS if misfits[order] == min(misfits.values())]
    for rival in rivals:
        for (date, row), day, other in zip(short, readings[best], readings[rival], strict=True):
            if day and other and day != other:
                raise InputError(
                    f"row {row}: the date {date} is ambiguous, {day:%d %B %Y} or {other:%d %B %Y}: "
                    f"settle it with --date-order {best} or {rival} (in Python, date_order=)"
                )
    return best


def _parse_date(date: str, order: str | None) -> datetime | None:
    if re.fullmatch(r"\d{5}(\.\d+)?", date):
        return _SPREADSHEET_EPOCH + timedelta(seconds=round(float(date) * 86_400))
    if re.fullmatch(r"\d{9,10}(\.\d+)?", date):
        return _UNIX_EPOCH + timedelta(seconds=float(date))
    if re.fullmatch(r"\d{11,13}", date):
        return _UNIX_EPOCH + timedelta(milliseconds=int(date))
    formats: Iterable[str] = _SPELLED_DATES
    if order and (short := _SHORT_DATE.fullmatch(date)):
        year = "Y" if len(short[3]) == 4 else "y"
        formats = [" ".join(f"%{year if letter == 'y' else letter}" for letter in order)]
    elif re.fullmatch(r"\d{4}|\d{4}-\d\d|\d{8}", date):
        formats = ["%Y", "%Y %m", "%Y%m%d"]
    words = " ".join(re.findall(r"\w+", _WEEKDAY_OR_ORDINAL.sub("", date)))
    for format in formats:
        with suppress(ValueError):
            return datetime.strptime(words, format)
    return None


def _parse_clock(part: re.Match[str]) -> timedelta | None:
    """How long after the date's midnight in UTC."""
    if part["hour"] is None:
        return timedelta()
    hour = int(part["hour"])
    if hour > (12 if part["half"] else 23):
        return None
    if part["half"]:
        hour = hour % 12 + 12 * (part["half"].lower() == "p")
    zone = 60 * int(part["zone_hours"] or 0) + int(part["zone_minutes"] or 0)
    minutes = 60 * hour + int(part["minute"]) + (zone if part["sign"] == "-" else -zone)
    return timedelta(minutes=minutes, seconds=float(part["second"] or 0))

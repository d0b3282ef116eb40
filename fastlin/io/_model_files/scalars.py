"""Labels, categories and parameters that JSON lacks, each as a tag and a plain value."""

import datetime as dt
import sys
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np


class Scalar(NamedTuple):
    tag: str
    # The type of the plain value, or that of each item of a list; ``object`` stands for any value.
    form: type | tuple[type, ...]
    plain: Callable[[Any], Any]
    rebuild: Callable[..., Any]

    def rebuilt(self, plain: Any) -> Any:
        forms, parts = (self.form, plain) if isinstance(self.form, tuple) else ((self.form,), [plain])
        if not (type(parts) is list and len(parts) == len(forms) and all(map(isinstance, parts, forms))):
            raise ValueError(f"this is not the form of a {self.tag}")
        return self.rebuild(*parts)


def _pandas() -> Any:
    try:
        import pandas
    except ModuleNotFoundError as error:
        raise ImportError("This model has labels or categories of a pandas type. Install pandas.") from error
    return pandas


def _zone_name(moment: Any) -> str:
    """Empty where the offset in the ISO text says all."""
    zone = moment.tzinfo
    if zone is None or isinstance(zone, dt.timezone):
        return ""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    if not isinstance(name, str):
        raise ValueError(f"its time zone, {zone!r}, has no name")
    return name


def _datetime(text: str, zone: str) -> dt.datetime:
    moment = dt.datetime.fromisoformat(text)
    return moment.astimezone(ZoneInfo(zone)) if zone else moment


def _timestamp(text: str, zone: str, unit: str) -> Any:
    moment = _pandas().Timestamp(text).as_unit(unit)
    return moment.tz_convert(ZoneInfo(zone)) if zone else moment


_PYTHON = {
    int: Scalar("int", str, str, int),
    float: Scalar("float", str, repr, float),
    bytes: Scalar("bytes", str, bytes.hex, bytes.fromhex),
    range: Scalar("range", (int, int, int), lambda r: [r.start, r.stop, r.step], range),
    Decimal: Scalar("decimal", str, str, Decimal),
    Fraction: Scalar("fraction", (int, int), lambda f: [f.numerator, f.denominator], Fraction),
    UUID: Scalar("uuid", str, str, UUID),
    dt.date: Scalar("date", str, dt.date.isoformat, dt.date.fromisoformat),
    dt.time: Scalar("time", str, dt.time.isoformat, dt.time.fromisoformat),
    dt.datetime: Scalar("datetime", (str, str), lambda t: [t.isoformat(), _zone_name(t)], _datetime),
    dt.timedelta: Scalar(
        "timedelta", (int, int, int), lambda t: [t.days, t.seconds, t.microseconds], dt.timedelta
    ),
}
# By name, since pandas is no dependency.
_PANDAS = {
    "Interval": Scalar(
        "pandas_interval",
        (object, object, str),
        lambda i: [i.left, i.right, i.closed],
        lambda *parts: _pandas().Interval(*parts),
    ),
    "Period": Scalar(
        "pandas_period",
        (int, str),
        lambda p: [p.ordinal, p.freqstr],
        lambda ordinal, freq: _pandas().Period(ordinal=ordinal, freq=freq),
    ),
    "Series": Scalar(
        "pandas_series",
        (list, list, bool),
        lambda s: [s.index.tolist(), s.tolist(), s.dtype == object],
        lambda index, values, is_object: _pandas().Series(values, index, object if is_object else None),
    ),
    "Timedelta": Scalar(
        "pandas_timedelta", np.timedelta64, lambda t: t.to_timedelta64(), lambda t: _pandas().Timedelta(t)
    ),
    "Timestamp": Scalar(
        "pandas_timestamp", (str, str, str), lambda t: [t.isoformat(), _zone_name(t), t.unit], _timestamp
    ),
}
BY_TAG = {scalar.tag: scalar for scalar in (*_PYTHON.values(), *_PANDAS.values())}


def scalar_for(cls: type) -> Scalar | None:
    if getattr(sys.modules.get("pandas"), cls.__name__, None) is cls:
        return _PANDAS.get(cls.__name__)
    return _PYTHON.get(cls)

"""The results of runs: one JSON file for each finished row, which a later run of that row replaces."""

import json
import os
import platform
import re
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import fastlin
from benchmarks.entries import PACKAGES, THREADS
from benchmarks.inputs import STORE


def folder(quick):
    return STORE / ("quick" if quick else "full")


def save(row, record, quick):
    folder(quick).mkdir(parents=True, exist_ok=True)
    draft = folder(quick) / f"{row}.draft"
    draft.write_text(json.dumps({**record, "machine": machine()}, indent=1))
    draft.replace(draft.with_suffix(".json"))


def load(quick):
    return {path.stem: json.loads(path.read_text()) for path in sorted(folder(quick).glob("*.json"))}


@cache
def machine():
    """The hardware and the versions, in one sentence each."""
    processor = platform.processor() or platform.machine()
    with suppress(OSError, TypeError):
        processor = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())[1]
    hardware = [processor, f"{THREADS} threads"]
    with suppress(AttributeError, ValueError):
        hardware.append(f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30:.0f} GiB")
    hardware.append(f"{platform.system()} {platform.machine()}")

    versions = [f"Python {platform.python_version()}", f"fastlin {fastlin.__version__}"]
    for package in ("numpy", "scipy", "numba", *(name for name in PACKAGES.values() if name != "fastlin")):
        with suppress(PackageNotFoundError):
            versions.append(f"{package} {version(package)}")
    return f"{', '.join(hardware)}. {', '.join(versions)}."

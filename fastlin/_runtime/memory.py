"""How much memory this process may still take, and the refusal of work that needs more.

Linux grants almost any allocation and kills the process once the pages are touched, so a MemoryError cannot
be waited for. Sizes are counts of 8-byte numbers, and include the copies that the work will make.
"""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

# 128 MiB. Below this, asking the system would cost a noticeable share of the work.
_UNCHECKED_NUMBERS = 1 << 24
# The files of a control group's limit and usage, and the names of its file cache: version 2, then version 1.
_CGROUP_FILES = (
    ("", "memory.max", "memory.current", ""),
    ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
)
_NO_CGROUP_LIMIT = 1 << 60


class TooLarge(ValueError, MemoryError):
    """A ValueError like any other bad input, and a MemoryError for code that expects NumPy's."""


def has_room(n_numbers: float) -> bool:
    return n_numbers <= _UNCHECKED_NUMBERS or 8 * n_numbers <= available_bytes()


def no_room(n_numbers: float, what: str, advice: str) -> TooLarge:
    need, free = _spelled(8 * n_numbers), _spelled(available_bytes())
    return TooLarge(f"{what} needs about {need} of memory, but only {free} is available. {advice}.")


def require_room_for_model(n_scores: int, n_columns: int, copies: float) -> None:
    """Refuse a fit that holds this many arrays with a number for each score and column."""
    if not has_room(size := float(n_scores) * n_columns * copies):
        classes = f"{n_scores:,} classes and " if n_scores > 2 else ""
        advice = "Drop the empty columns of X, or hash it into fewer"
        raise no_room(
            size,
            f"A model of {classes}{n_columns:,} columns",
            "Check that y holds classes, not identifiers" if n_scores > n_columns else advice,
        )


def require_room_for_table(shape: tuple[int, ...], copies: float, what: str, advice: str) -> None:
    if not has_room(size := math.prod(map(float, shape)) * copies):
        raise no_room(size, f"{what} ({' x '.join(f'{side:,}' for side in shape)})", advice)


def available_bytes(proc: Path = Path("/proc"), cgroups: Path = Path("/sys/fs/cgroup")) -> float:
    """The least that the machine, the container and the process's own limits leave."""
    limits = [_in_machine(proc), *_in_cgroups(cgroups, proc / "self/cgroup"), *_under_rlimits(proc)]
    return max(min(limits), 0)


def _in_machine(proc: Path) -> float:
    report = _read(proc / "meminfo")
    if (free := _field(report, "MemAvailable")) is not None:
        return 1024 * (free + (_field(report, "SwapFree") or 0))
    try:  # Other systems tell only how much is installed.
        pages = os.sysconf("SC_PHYS_PAGES")
        return pages * os.sysconf("SC_PAGE_SIZE") if pages > 0 else math.inf
    except (AttributeError, ValueError, OSError):
        return math.inf


def _in_cgroups(root: Path, membership: Path) -> Iterator[int]:
    for group in _control_groups(membership):
        for controller, limit_file, usage_file, prefix in _CGROUP_FILES:
            folder = root / controller / group
            limit = _field(_read(folder / limit_file), "")
            if limit is not None and limit < _NO_CGROUP_LIMIT:
                # The usage includes cached files, which the kernel drops before it kills anything.
                report = _read(folder / "memory.stat")
                cached = sum(_field(report, f"{prefix}{age}_file") or 0 for age in ("active", "inactive"))
                cached += _field(report, "slab_reclaimable") or 0  # The cached file names and inodes.
                yield limit - (_field(_read(folder / usage_file), "") or 0) + cached


def _control_groups(membership: Path) -> set[Path]:
    """This process's control groups and all above them, relative to their root."""
    groups = [Path(line.split(":", 2)[-1].lstrip("/")) for line in _read(membership).splitlines()]
    return {Path(), *groups, *(parent for inner in groups for parent in inner.parents)}


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def _under_rlimits(proc: Path) -> Iterator[int]:
    limits = _read(proc / "self/limits")
    for name, usage in (("Max address space", "VmSize"), ("Max data size", "VmData")):
        if (limit := _field(limits, name)) is not None:
            yield limit - 1024 * (_field(_read(proc / "self/status"), usage) or 0)


def _field(report: str, name: str) -> int | None:
    """The number after the name that starts a line; None for "max", "unlimited" or no such line."""
    found = re.search(rf"^{name}:?[ \t]*(\d+)\b", report, re.MULTILINE)
    return int(found[1]) if found else None


def _spelled(n_bytes: float) -> str:
    for unit in ("MiB", "GiB", "TiB"):
        if n_bytes < 2**30 or unit == "TiB":
            break
        n_bytes /= 1024
    return f"{n_bytes / 2**20:,.1f} {unit}"

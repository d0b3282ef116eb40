"""How many threads this process may usefully run."""

import math
import os
from collections.abc import Iterator
from pathlib import Path


def usable_cpus() -> int:
    """The least of the CPU affinity, the container's quota and ``OMP_NUM_THREADS``."""
    limits = [_affinity(), *cgroup_quotas(Path("/sys/fs/cgroup"), Path("/proc/self/cgroup"))]
    # OpenMP allows a list, one number for each level of nesting.
    requested = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if requested.isdecimal() and int(requested) > 0:
        limits.append(int(requested))
    return min(limits)


def _affinity() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def cgroup_quotas(root: Path, membership: Path) -> Iterator[int]:
    """The CPU quota of each control group above this process, rounded up to whole CPUs."""
    for group in control_groups(membership):
        version_1 = root / "cpu" / group
        for text in (
            read_setting(root / group / "cpu.max"),
            " ".join(read_setting(version_1 / f"cpu.cfs_{part}_us") for part in ("quota", "period")),
        ):
            fields = text.split()
            # No limit is spelled "max" or "-1".
            if len(fields) == 2 and all(field.isdecimal() and int(field) > 0 for field in fields):
                yield math.ceil(int(fields[0]) / int(fields[1]))


def control_groups(membership: Path) -> set[Path]:
    """This process's control groups and all above them, relative to their root."""
    groups = [Path(line.split(":", 2)[-1].lstrip("/")) for line in read_setting(membership).splitlines()]
    return {Path(), *groups, *(parent for inner in groups for parent in inner.parents)}


def read_setting(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""

"""``n_jobs``, as a limit on fastlin's own threads."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from fastlin._runtime.threads import get_num_threads, num_threads
from fastlin.estimators._parameters import check_number, invalid


def check_jobs(estimator: Any) -> None:
    check_number(estimator, "n_jobs", integer=True, or_none=True)
    if estimator.n_jobs == 0:
        raise invalid(estimator, "n_jobs", "None or an integer other than 0")


def thread_limit(n_jobs: int | None) -> AbstractContextManager[None]:
    """None and -1 mean all of fastlin's threads, -2 all but one, and so on."""
    if n_jobs is None:
        return nullcontext()
    available = get_num_threads()
    return num_threads(min(n_jobs, available) if n_jobs > 0 else max(available + 1 + n_jobs, 1))

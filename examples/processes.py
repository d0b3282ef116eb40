"""An engine for any streamable fit: each worker process reads its own files, and only summaries travel."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from fastlin import LinearDiscriminantAnalysis, LogisticRegression
from fastlin.backend import Part


class FilesInProcesses:
    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths

    def reduce(self, summarise: Callable[[Part], Any]) -> Any:
        def visit(number: int, path: Path) -> Any:
            with np.load(path) as file:
                return summarise(Part(file["X"], file["y"], number=number))

        # joblib sends closures by cloudpickle, and returns the results in order.
        tasks = (delayed(visit)(number, path) for number, path in enumerate(self.paths))
        total, *rest = Parallel(n_jobs=2)(tasks)
        for summary in rest:
            total.merge(summary)
        return total


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 5))
    y = X @ [2, -1, 0, 0, 1] + rng.logistic(size=len(X)) > 0
    with TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.npz") for number in range(4)]
        for path, rows in zip(paths, np.split(np.arange(len(X)), 4), strict=True):
            np.savez(path, X=X[rows], y=y[rows])
        one_pass = LinearDiscriminantAnalysis().fit(FilesInProcesses(paths))
        logistic = LogisticRegression().fit(FilesInProcesses(paths))
    print("LDA:     ", one_pass.coef_.round(2), "\nLogistic:", logistic.coef_.round(2))

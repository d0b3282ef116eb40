"""Run as a program, so that the peak memory is that of one fit: ``python -m benchmarks.large_file PATH``."""

import json
import re
import sys
import time
from pathlib import Path

import fastlin


def _counter(file, name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self", file).read_text())[1])


def main(path):
    model, dataset = fastlin.LogisticRegression(), fastlin.scan(path, target="label")
    before, start = _counter("io", "rchar"), time.perf_counter()
    model.fit(dataset)
    found = {"seconds": time.perf_counter() - start, "bytes_read": _counter("io", "rchar") - before}
    found |= {"peak": 1024 * _counter("status", "VmHWM"), "theta": [*model.coef_[0], *model.intercept_]}
    start = time.perf_counter()
    for _ in dataset.batches():
        pass
    print(json.dumps(found | {"one_read": time.perf_counter() - start}))


if __name__ == "__main__":
    main(sys.argv[1])

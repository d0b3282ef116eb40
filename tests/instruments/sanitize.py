"""``./run test --sanitize``: the suite with the extensions under the address and undefined-behaviour
sanitisers. It needs Linux and GCC, and works on a copy of the project, so the normal build is untouched."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
COPY = ROOT / "build" / "sanitize"
# Python's own flags make signed overflow wrap, which would hide it.
FLAGS = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -fno-wrapv"

_COUNT = "import numpy as np; from fastlin._ext.confusion import count_zero_one as count; count({}, {})"
FAULTS = {
    "heap-buffer-overflow": _COUNT.format("np.zeros(2001, 'u1')", "np.zeros(2000, 'u1')"),
    "misaligned address": _COUNT.format("memoryview(bytes(9))[1:].cast('I')", "np.zeros(2, 'u1')"),
}


def copy_project():
    """Everything but the copy's own extensions is replaced, so that they are rebuilt only after a change."""
    for stale in list(COPY.rglob("*.py")):
        stale.unlink()
    unwanted = shutil.ignore_patterns(".*", "build", "dist", "__pycache__", "*.so")
    shutil.copytree(ROOT, COPY, ignore=unwanted, dirs_exist_ok=True)


def runtime():
    """Python is not built with the sanitiser, so that must be loaded first, and before any C++ throws."""
    libraries = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so.6")
    ]
    return {
        "LD_PRELOAD": " ".join(libraries),
        # Python does not free everything at exit, and some tests ask for more memory than there is.
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "PYTHONMALLOC": "malloc",  # Python's pools have no guard zones between objects.
        "PYTHONPATH": str(COPY),
    }


def main(arguments):
    if sys.platform != "linux" or not shutil.which("gcc"):
        sys.exit("The sanitised build needs Linux and GCC.")
    copy_project()
    os.chdir(COPY)
    build = os.environ | {"CC": "gcc", "CFLAGS": FLAGS, "LDFLAGS": FLAGS}
    if subprocess.call([sys.executable, "setup.py", "-q", "build_ext", "--inplace"], env=build):
        sys.exit("The sanitised extensions did not build. They need GCC's libasan and libubsan.")
    os.environ.update(runtime())
    for report, script in FAULTS.items():
        errors = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
        if report not in errors:
            sys.exit(f"{errors}\nA deliberate {report} went unnoticed, so a pass would prove nothing.")
    # A report ends the process at once, and would be lost if pytest held the file descriptor.
    return subprocess.call([sys.executable, "-m", "pytest", "--capture=sys", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""Builds each ``src_ext/NAME.pyx``, by default as ``fastlin._ext.NAME``; all else is in pyproject.toml."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# Some Pythons build with -O2, which leaves the loops scalar. Unfused products round alike on every CPU.
flags = [] if sys.platform == "win32" else ["-O3", "-funroll-loops", "-ffp-contract=off", "-g0"]
if "-fsanitize" in os.environ.get("CFLAGS", ""):  # Its reports should name a line.
    flags = ["-O1", "-ffp-contract=off", "-g1"]

# Other Cython code links to this one by name, through the .pxd beside it.
public = {"cython_metrics": "fastlin.backend.cython_metrics"}

extensions = [
    Extension(
        public.get(source.stem, f"fastlin._ext.{source.stem}"), [source.as_posix()], extra_compile_args=flags
    )
    for source in sorted(Path("src_ext").glob("*.pyx"))
]

setup(
    ext_modules=cythonize(extensions, build_dir="build", include_path=["src_ext", "."]),
    options={"build_ext": {"parallel": True}},
)

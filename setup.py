"""Builds each ``src_ext/NAME.pyx`` as ``fastlin._ext.NAME``; all else is in pyproject.toml."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

extensions = [
    Extension(f"fastlin._ext.{source.stem}", [source.as_posix()])
    for source in sorted(Path("src_ext").glob("*.pyx"))
]

setup(ext_modules=cythonize(extensions, build_dir="build", include_path=["src_ext"]))

from Cython.Build import cythonize
from setuptools import setup

from fastlin.backend import get_include

setup(ext_modules=cythonize("columns.pyx", include_path=[get_include()], build_dir="build"))

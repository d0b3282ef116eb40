"""Runs a function of a test file, or a script, in a new Python process."""

import inspect
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import fastlin

# A guard against hangs, with room for an empty kernel cache on a slow machine.
HANG = 900
HOME = Path(fastlin.__file__).parents[1]
_PROJECT = Path(__file__).parents[2]

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def start(script, home=HOME, **variables):
    """A function stands for its body, which must do its own imports. A variable of None is unset."""
    if callable(script):
        script = f"{textwrap.dedent(inspect.getsource(script))}\n{script.__name__}()"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, [home, _PROJECT]))} | variables
    return subprocess.Popen(
        [sys.executable, "-P", "-c", script],
        env={name: str(value) for name, value in environment.items() if value is not None},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )


def finish(process):
    """Its exit code, output and errors."""
    with process:
        try:
            output, errors = process.communicate(timeout=HANG)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
            raise
    return process.returncode, output.strip(), errors


def output_of(process):
    code, output, errors = finish(process)
    # An error in a thread, a fork handler or an exit handler leaves the code at 0.
    assert code == 0 and "Traceback" not in errors and "Exception ignored" not in errors, errors
    return output


def run(script, home=HOME, **variables):
    return output_of(start(script, home, **variables))

"""What only a real process shows."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import fastlin

pytestmark = pytest.mark.slow

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(fastlin.__file__).parents[1])}
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


def start(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": ENVIRONMENT} | options
    return subprocess.Popen([sys.executable, *arguments], **options)


@pytest.mark.parametrize("arguments", ["--version", "--help", "fit --help", "evaluate --help"])
def test_help_imports_nothing_heavy(arguments):
    process = start("-X", "importtime", "-m", "fastlin", *arguments.split(), text=True)
    out, imports = process.communicate()
    assert process.returncode == 0
    assert out.startswith(f"fastlin {fastlin.__version__}" if arguments == "--version" else "usage: fastlin")
    assert "argparse" in imports and "numpy" not in imports


@posix_only
def test_a_closed_pipe_is_quiet(table, fitted):
    table.sample(20_000, replace=True, random_state=0).to_csv("long.csv", index=False)
    with start("-m", "fastlin", "predict", "m.fastlin", "long.csv", "-q") as process:
        assert process.stdout.readline().startswith(b"prediction")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@posix_only
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_is_quiet_and_leaves_nothing(table, tmp_path, number):
    endless = "-m perceptron --set max_iter=1000000000 --set tol=None"
    options = {
        "env": ENVIRONMENT | {"TMPDIR": str(tmp_path)},
        "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job ignores it.
    }
    with start("-m", "fastlin", *f"fit train.csv -t label -o m {endless}".split(), **options) as process:
        try:
            assert process.stderr.readline().startswith(b"Reading")
            process.send_signal(number)
            assert (process.communicate(timeout=60), process.returncode) == ((b"", b""), 128 + number)
        finally:
            process.kill()
    assert os.listdir() == ["train.csv"]


@posix_only
def test_a_terminal_gets_a_progress_bar(fitted):
    import termios

    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 200))
    process = start("-m", "fastlin", "predict", "m.fastlin", "train.csv", stderr=terminal, text=True)
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    assert process.communicate()[0] == fitted
    assert b" rows/s" in shown

"""A write that fails or is killed leaves the old file whole."""

import os
import signal
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import fastlin
from fastlin.io._atomic import atomic_path
from tests.storage.cases import build

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes, links and limits")


def write(path, text="new"):
    with atomic_path(path) as temporary:
        temporary.write_text(text)


@posix
def test_a_full_disk(path):
    import resource

    fastlin.save(build("ridge"), path)
    old, larger, limits = path.read_bytes(), build("lda_wide"), resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(OSError, match="too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, limits[1]))
        try:
            fastlin.save(larger, path)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == old
    assert list(path.parent.iterdir()) == [path]


@posix
def test_a_kill(path):
    path.write_text("old")
    script = (
        "import os, sys; from fastlin.io._atomic import atomic_path\n"
        "with atomic_path(sys.argv[1]) as temporary:\n"
        "    temporary.write_text('half'); os.kill(os.getpid(), 9)"
    )
    done = subprocess.run([sys.executable, "-c", script, path], cwd=Path(fastlin.__file__).parents[1])
    assert (done.returncode, path.read_text()) == (-signal.SIGKILL, "old")


def test_an_interrupt_leaves_nothing(path):
    with pytest.raises(KeyboardInterrupt), atomic_path(path):
        raise KeyboardInterrupt
    assert not list(path.parent.iterdir())


@posix
def test_modes_and_links(path):
    before = os.umask(0o027)
    try:
        write(path, "old")
    finally:
        os.umask(before)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    path.chmod(0o604)
    link = path.with_name("link")
    link.symlink_to(path.name)
    write(link)
    assert (link.is_symlink(), path.read_text(), stat.S_IMODE(path.stat().st_mode)) == (True, "new", 0o604)


@posix
def test_a_pipe_is_not_replaced(path):
    os.mkfifo(path)
    with atomic_path(path) as given:
        assert given == path
    assert path.is_fifo()


def test_the_longest_name(tmp_path):
    write(tmp_path / ("é" * 127))
    assert [file.read_text() for file in tmp_path.iterdir()] == ["new"]


def test_bad_places(tmp_path):
    with pytest.raises(FileNotFoundError, match="folder .*absent.* does not exist.*model"):
        write(tmp_path / "absent" / "model")
    with pytest.raises(IsADirectoryError, match="Name a file"):
        write(tmp_path)


def test_an_empty_path_is_refused_before_anything_is_written():
    with pytest.raises(FileNotFoundError, match="path is empty"), atomic_path(""):
        pytest.fail("It would stand for the current folder.")

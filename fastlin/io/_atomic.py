"""Writing a file so that a reader, a crash or a full disk never meets half of it."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Of the target's name, so that the temporary one fits in 255 bytes and still ends in the same suffix.
_NAME_TAIL = 48


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty file beside ``path``, which replaces ``path`` if the block ends without an error.

    A link is followed, an old file's permissions are kept, and a new file's come from the umask. A device
    or a pipe cannot be replaced, so it is yielded as it is.
    """
    name = os.fsdecode(path)
    if not name:
        raise FileNotFoundError(errno.ENOENT, "The path is empty. Name a file", name)
    try:
        old = os.stat(name)
    except FileNotFoundError:
        old = None
    if name.endswith(("/", os.sep)) or (old is not None and stat.S_ISDIR(old.st_mode)):
        raise IsADirectoryError(errno.EISDIR, "Cannot write to a folder. Name a file inside it", name)
    if old is not None and not stat.S_ISREG(old.st_mode):
        yield Path(name)
        return
    if old is not None and not os.access(name, os.W_OK):
        raise PermissionError(errno.EACCES, "Cannot replace a read-only file", name)

    target = Path(os.path.realpath(name))
    temporary = target.with_name(f".tmp-{os.urandom(6).hex()}-{target.name[-_NAME_TAIL:]}")
    _create(temporary, name, 0o666 if old is None else 0o600)
    try:
        mode = stat.S_IMODE((old or temporary.stat()).st_mode)
        yield temporary
        with open(temporary, "rb+") as file:
            os.fsync(file.fileno())
        # Both fail on file systems without owners or modes, and the first for another user's file.
        if old is not None and hasattr(os, "chown"):
            with suppress(OSError):
                os.chown(temporary, old.st_uid, old.st_gid)
        with suppress(OSError):
            temporary.chmod(mode)
        os.replace(temporary, target)
    except BaseException:
        with suppress(OSError):
            temporary.unlink()
        raise
    _sync_folder(target.parent)


def _create(temporary: Path, name: str, mode: int) -> None:
    """Make the empty file. An error names the file that the user asked for."""
    try:
        os.close(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode))
    except FileNotFoundError:
        message = f"The folder {str(temporary.parent)!r} does not exist. Create it before writing"
        raise FileNotFoundError(errno.ENOENT, message, name) from None
    except OSError as error:
        message = f"Cannot write in the folder {str(temporary.parent)!r} ({error.strerror})"
        raise OSError(error.errno, message, name) from None


def _sync_folder(folder: Path) -> None:
    """Make the rename outlast a power cut, on the systems that can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)

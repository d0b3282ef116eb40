"""The bytes of a model file: a safetensors file with one entry of JSON metadata, and a checksum."""

import hashlib
import json
import re
from typing import Any, BinaryIO

import safetensors.numpy
from safetensors import SafetensorError

import fastlin
from fastlin._store.pickles import FORMAT_VERSION, require_known_version
from fastlin._types import Array

_ENTRY = "fastlin"
_BLANK = b"0" * 64
_LENGTH_BYTES = 8
# The limit of safetensors.
_MOST_HEADER_BYTES = 100_000_000
_DTYPES = ("BOOL", "U8", "U16", "U32", "U64", "I8", "I16", "I32", "I64", "F16", "F32", "F64")
_WAY_OUT = "Copy or save the model again."
_TOO_LARGE = (
    f"Its labels, names and categories take more than the {_MOST_HEADER_BYTES // 10**6} MB of text that a "
    "model file can hold. Use pickle."
)


def as_bytes(description: Any, tensors: dict[str, Array], metadata: Any = None) -> list[Any]:
    """The file, in pieces that are to be written in order."""
    document = {
        "format_version": FORMAT_VERSION,
        "sha256": _BLANK.decode(),
        "written_by": f"fastlin {fastlin.__version__}",
        "model": description,
        **({"metadata": metadata} if metadata else {}),
    }
    text = json.dumps(document, separators=(",", ":"), allow_nan=False)
    try:
        content = safetensors.numpy.save(tensors, {_ENTRY: text})
    except SafetensorError as error:
        raise ValueError(f"{_TOO_LARGE} ({error})") from None
    if int.from_bytes(content[:_LENGTH_BYTES], "little") > _MOST_HEADER_BYTES:
        raise ValueError(_TOO_LARGE)
    before, after = _around(content, _BLANK)
    return [before, hashlib.sha256(content).hexdigest().encode(), after]


def read(file: BinaryIO) -> tuple[int, Any, dict[str, Array], dict[str, Any]]:
    """The format version, the model's description, the tensors and the user's metadata of a whole file."""
    # The header comes first, so that a large file of another kind is never read.
    opening = file.read(_LENGTH_BYTES + 1)
    header_bytes = _header_length(opening)
    head = opening + file.read(header_bytes - 1)
    if len(head) < _LENGTH_BYTES + header_bytes:
        raise ValueError(f"The file is truncated: it ends inside its header. {_WAY_OUT}")
    header = _json_object(head[_LENGTH_BYTES:])
    metadata = header.pop("__metadata__", None)
    if not (isinstance(metadata, dict) and isinstance(metadata.get(_ENTRY), str)):
        raise ValueError("It is not a fastlin model file, or is damaged: it has no 'fastlin' metadata.")
    document = _json_object(metadata[_ENTRY])
    require_known_version(document.get("format_version"))

    content = head + file.read()
    if not _has_checksum(content, document.get("sha256")):
        raise ValueError(f"The file is truncated or altered: its checksum does not match. {_WAY_OUT}")
    for name, entry in header.items():
        if not (isinstance(entry, dict) and entry.get("dtype") in _DTYPES):
            raise ValueError(f"The file is invalid: the tensor {name!r} has none of the dtypes {_DTYPES}.")
    try:
        tensors = safetensors.numpy.load(content)
    except (SafetensorError, ValueError, OverflowError) as error:
        raise ValueError(f"The file is invalid: its tensors cannot be read ({error}).") from None
    if not isinstance(document.setdefault("metadata", {}), dict):
        raise ValueError("The file is invalid: its metadata is not a JSON object.")
    return document["format_version"], document.get("model"), tensors, document["metadata"]


def _header_length(opening: bytes) -> int:
    if len(opening) <= _LENGTH_BYTES:
        raise ValueError(f"The file is {'truncated' if opening else 'empty'}. {_WAY_OUT}")
    length = int.from_bytes(opening[:_LENGTH_BYTES], "little")
    if opening.endswith(b"{") and 2 <= length <= _MOST_HEADER_BYTES:
        return length
    if re.match(rb"\x80[\x02-\x05]", opening):
        raise ValueError("It is a pickle, not a fastlin model file. If you trust it, use pickle.load.")
    raise ValueError("It is not a fastlin model file, or is damaged: it has no safetensors header.")


def _json_object(text: str | bytes) -> dict[str, Any]:
    try:
        found = json.loads(text if isinstance(text, str) else text.decode())
    except (ValueError, RecursionError):
        found = None
    if not isinstance(found, dict):
        raise ValueError(f"The file is damaged: its header is not valid JSON. {_WAY_OUT}")
    return found


def _has_checksum(content: bytes, checksum: Any) -> bool:
    if not (isinstance(checksum, str) and re.fullmatch("[0-9a-f]{64}", checksum)):
        return False
    before, after = _around(content, checksum.encode())
    digest = hashlib.sha256(before)
    digest.update(_BLANK)
    digest.update(after)
    return digest.hexdigest() == checksum


def _around(content: bytes, checksum: bytes) -> tuple[memoryview, memoryview]:
    start = max(content.find(checksum), 0)
    return memoryview(content)[:start], memoryview(content)[start + len(checksum) :]

"""The .lss container: a tree of frozen dataclasses as a compressed .npz of plain arrays and one JSON manifest.

A record is rebuilt from the type hints of the class that the caller names. Nothing in the file selects code to run.
"""

import dataclasses
import hashlib
import json
import math
import zipfile
import zlib
from collections.abc import Callable, Mapping
from enum import Enum
from functools import cache
from io import BytesIO
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeAliasType, Union, get_args, get_origin, get_type_hints

import numpy as np

from ..errors import InputError, OutputError
from ..limits import MAX_HEADER_BYTES, MAX_MODEL_BYTES, MAX_UNPACKED_MODEL_BYTES
from .atomic import atomic_path
from .error_context import attribute_input_errors
from .filenames import AnyPath

_FORMAT_NAME = "LocalShapeSeg"
_MANIFEST = "manifest"
_DECODING_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(ValueError, TypeError, LookupError, ArithmeticError, AttributeError),
)
_get_type_hints = cache(get_type_hints)


class StoredClass:
    """The stored names of one class.

    Args:
        kind: The stored class name.
        fields: The stored name of each Python field, in stored order. A trailing "?" marks a field that is omitted
            while it is None, so that adding it leaves the digests of older records unchanged.
    """

    def __init__(self, kind: str, /, **fields: str) -> None:
        self.kind = kind
        self.fields = {name: stored.removesuffix("?") for name, stored in fields.items()}
        self.optional_fields = {name for name, stored in fields.items() if stored.endswith("?")}


@dataclasses.dataclass(frozen=True)
class RecordFormat:
    """One kind of file.

    Attributes:
        classes: By Python class name. A subclass without an entry is stored as its base class.
        migrations: By version, a function that converts that version's JSON tree to the next version's. A version
            that only lacks fields with defaults needs none.
    """

    version: int
    classes: Mapping[str, StoredClass]
    migrations: Mapping[int, Callable[[Any], Any]]

    def get_stored_class(self, cls: type) -> StoredClass:
        names = (base.__name__ for base in cls.__mro__ if base.__name__ in self.classes)
        return self.classes[next(names, cls.__name__)]


def pack_record(record: object, record_format: RecordFormat) -> bytes:
    """Return the bytes of the file of `record`. Equal records give equal bytes."""
    arrays: dict[str, np.ndarray] = {}
    tree = _encode(record, record_format, arrays)
    manifest = json.dumps({"format": _FORMAT_NAME, "version": record_format.version, "record": tree})
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in {_MANIFEST: np.array(manifest.encode()), **arrays}.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            member.compress_type, member.create_system = zipfile.ZIP_DEFLATED, 0
            with archive.open(member, "w") as stream:
                np.lib.format.write_array(stream, array, version=(1, 0), allow_pickle=False)
    return buffer.getvalue()


def compute_record_digest(record: object, record_format: RecordFormat) -> str:
    """Return the SHA-256 of the stored content of `record`, without the cost of compressing it."""
    arrays: dict[str, np.ndarray] = {}
    digest = hashlib.sha256(json.dumps(_encode(record, record_format, arrays)).encode())
    for array in arrays.values():
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def save_record(record: object, path: AnyPath, record_format: RecordFormat) -> None:
    """Write `record` to `path` atomically."""
    content = pack_record(record, record_format)
    if len(content) > MAX_MODEL_BYTES:
        raise OutputError(f"{path} cannot be written: {_format_size_error(len(content), MAX_MODEL_BYTES)}")
    with atomic_path(path) as temporary_path:
        temporary_path.write_bytes(content)


def load_record[T](path: AnyPath, cls: type[T], record_format: RecordFormat) -> T:
    """Read an instance of `cls`, migrating an older version. A field that the file lacks takes its default.

    Raises:
        InputError: The file is not a record, or is damaged, too large or newer than `record_format.version`.
    """
    with attribute_input_errors(Path(path)), Path(path).open("rb") as file:
        if (byte_count := Path(path).stat().st_size) > MAX_MODEL_BYTES:
            raise InputError(f"The file is not a model: {_format_size_error(byte_count, MAX_MODEL_BYTES)}")
        if not file.peek(2).startswith(b"PK"):
            raise InputError("The file is not a LocalShapeSeg model.")
        try:
            with zipfile.ZipFile(file) as archive:
                return _Decoder(archive, record_format).decode(_read_tree(archive, record_format), cls)
        except _DECODING_ERRORS as error:
            raise InputError(f"The model is damaged ({str(error)[:200]}). Copy it again, or retrain it.") from error


def _format_size_error(byte_count: int, limit: int) -> str:
    return f"it takes {byte_count / 1e6:,.0f} MB, and the limit for a model is {limit / 1e6:.0f} MB."


def _read_tree(archive: zipfile.ZipFile, record_format: RecordFormat) -> Any:
    if (size := sum(member.file_size for member in archive.infolist())) > MAX_UNPACKED_MODEL_BYTES:
        raise InputError(f"The file is not a model: unpacked, {_format_size_error(size, MAX_UNPACKED_MODEL_BYTES)}")
    if f"{_MANIFEST}.npy" not in archive.namelist():
        raise InputError("The file is not a LocalShapeSeg model.")
    if archive.getinfo(f"{_MANIFEST}.npy").file_size > MAX_HEADER_BYTES:
        raise ValueError(f"the manifest exceeds {MAX_HEADER_BYTES} bytes")
    manifest = json.loads(_read_array(archive, _MANIFEST, dtype_kinds="S").item())
    version, tree = manifest["version"], manifest.get("record")
    if manifest["format"] != _FORMAT_NAME or type(version) is not int or version < 1:
        raise ValueError(f"unknown format {manifest['format']!r}, version {version!r}")
    if version > record_format.version:
        raise InputError(
            f"The model is in format {version}, which is newer than this program's format {record_format.version}. "
            "Update LocalShapeSeg."
        )
    for source_version, migrate in sorted(record_format.migrations.items()):
        tree = migrate(tree) if source_version >= version else tree
    return tree


def _read_array(archive: zipfile.ZipFile, name: str, dtype_kinds: str) -> np.ndarray:
    member = archive.getinfo(f"{name}.npy")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} has the unsupported compression type {member.compress_type}")
    with archive.open(member) as stream:
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        if dtype.kind not in dtype_kinds or math.prod(shape) * dtype.itemsize != member.file_size - stream.tell():
            raise ValueError(f"{name} is not a plain array")
        stream.seek(0)
        return np.lib.format.read_array(stream, allow_pickle=False)


def _encode(value: Any, record_format: RecordFormat, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        if value.dtype.kind not in "biuf":
            raise TypeError(f"a record cannot hold an array of {value.dtype}")
        name = f"array_{len(arrays)}"
        arrays[name] = np.asarray(value, order="C")
        return {"array": name}
    if dataclasses.is_dataclass(value):
        stored = record_format.get_stored_class(type(value))
        fields = {
            stored_name: _encode(getattr(value, name), record_format, arrays)
            for name, stored_name in stored.fields.items()
            if name not in stored.optional_fields or getattr(value, name) is not None
        }
        return {"kind": stored.kind, "fields": fields}
    if isinstance(value, dict):
        return {"items": {key: _encode(item, record_format, arrays) for key, item in value.items()}}
    if isinstance(value, tuple | list):
        return [_encode(item, record_format, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


class _Decoder:
    """Reads each array at most once, so that a small file cannot expand by referring to a large one repeatedly."""

    def __init__(self, archive: zipfile.ZipFile, record_format: RecordFormat) -> None:
        self._archive, self._format = archive, record_format
        self._array_names: set[str] = set()

    def decode(self, node: Any, hint: Any) -> Any:
        hint = hint.__value__ if isinstance(hint, TypeAliasType) else hint
        options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
        hint = next((option for option in options if self._is_instance(node, option)), None)
        if hint is None:
            raise ValueError(f"a value is not of type {' or '.join(getattr(o, '__name__', str(o)) for o in options)}")
        cls, arguments = get_origin(hint) or hint, get_args(hint)
        if cls is np.ndarray:
            if node["array"] in self._array_names:
                raise ValueError(f"{node['array']} is used twice")
            self._array_names.add(node["array"])
            return _read_array(self._archive, node["array"], dtype_kinds="biuf")
        if dataclasses.is_dataclass(cls):
            names = {stored: name for name, stored in self._format.get_stored_class(hint).fields.items()}
            fields = {names[stored]: item for stored, item in node["fields"].items()}
            return hint(**{name: self.decode(item, _get_type_hints(hint)[name]) for name, item in fields.items()})
        if cls is dict:
            return {key: self.decode(item, arguments[1]) for key, item in node["items"].items()}
        if cls is tuple:
            arguments = arguments[:1] * len(node) if arguments[-1] is Ellipsis else arguments
            return tuple(self.decode(item, argument) for item, argument in zip(node, arguments, strict=True))
        return cls(node) if issubclass(cls, Enum) else node

    def _is_instance(self, node: Any, hint: Any) -> bool:
        cls = get_origin(hint) or hint
        if dataclasses.is_dataclass(cls):
            return isinstance(node, dict) and node.get("kind") == self._format.get_stored_class(hint).kind
        if cls in (np.ndarray, dict):
            return isinstance(node, dict) and list(node) == ["items" if cls is dict else "array"]
        if cls in (bool, int, float, str, NoneType):
            return type(node) is cls or (cls is float and type(node) is int)
        return isinstance(node, list) if cls is tuple else issubclass(cls, Enum)

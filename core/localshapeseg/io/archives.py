"""Paths into .zip archives, such as `study.zip/DICOM/IM0001`. Members are decompressed in memory, on demand."""

import errno
import io
import os
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, Any, Self

from ..errors import InputError
from ..limits import MAX_ARCHIVE_MEMBERS, check_compression_ratio, check_unpacked_size
from .filenames import ARCHIVE_EXTENSION, DATA_EXTENSIONS, AnyPath, get_case_name, normalize_filename

type MemberKey = tuple[str, ...]  # the path components within the archive; () is its root directory

_BUFFER_BYTES = 1 << 15
_ENCRYPTED_FLAG, _UTF8_FLAG = 0x1, 0x800
_BOUNDED_COMPRESSION_TYPES = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)  # zipfile expands the others without a bound
_DECODING_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OverflowError)


class ArchivePath(Path):
    """A read-only path on which a .zip file is a directory. `stat` describes the archive, also for its members."""

    def is_dir(self, **options: Any) -> bool:
        location = self._locate()
        return location[1] in location[0].directories if location else Path(self).is_dir(**options)

    def is_file(self, **options: Any) -> bool:
        location = self._locate()
        return location[1] in location[0].members if location else Path(self).is_file(**options)

    def exists(self, **options: Any) -> bool:
        return self.is_dir() or self.is_file()

    def stat(self, **options: Any) -> os.stat_result:
        return (_find_archive(self) or Path(self)).stat(**options)

    def iterdir(self) -> Any:
        location = self._locate()
        names = location[0].directories.get(location[1], ()) if location else (p.name for p in Path(self).iterdir())
        return (self / name for name in names)

    def open(self, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        if not (location := self._locate()):
            return Path(self).open(mode, *arguments, **options)
        index, key = location
        if mode != "rb" or key not in index.members:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(self))
        with _translate_decoding_errors():
            return io.BufferedReader(_MemberStream(index.archive.open(index.members[key])), _BUFFER_BYTES)

    def resolve(self, strict: bool = False) -> Self:
        archive = _find_archive(self) or Path(self)
        return self.with_segments(archive.resolve(strict), *self.parts[len(archive.parts) :])

    def _locate(self) -> "tuple[_Index, MemberKey] | None":
        if not (archive := _find_archive(self)):
            return None
        status = archive.stat()
        return _read_index(archive.absolute(), status.st_size, status.st_mtime_ns), self.parts[len(archive.parts) :]


def resolve_archive_path(path: AnyPath) -> Path:
    """Return an ArchivePath if `path` is a .zip file or lies within one, and else a plain Path."""
    return ArchivePath(path) if _find_archive(Path(path)) else Path(path)


def verify_members(path: Path) -> None:
    """Check the total size and the checksums of all members at or below `path`, if it is within an archive."""
    if not (location := isinstance(path, ArchivePath) and path._locate()):
        return
    index, prefix = location
    members = [member for key, member in index.members.items() if key[: len(prefix)] == prefix]
    check_unpacked_size(sum(member.file_size for member in members))
    for member in members:
        with _translate_decoding_errors(), index.archive.open(member) as stream:
            while stream.read(1 << 20):
                pass


@contextmanager
def extract_image_file(path: ArchivePath) -> Iterator[Path]:
    """Yield a temporary copy of the member `path` and of its detached data file, for readers that need real files."""
    data_names = {normalize_filename(get_case_name(path) + extension) for extension in DATA_EXTENSIONS}
    with tempfile.TemporaryDirectory() as directory:
        for member in (path, *(p for p in path.parent.iterdir() if normalize_filename(p.name) in data_names)):
            with member.open("rb") as source, Path(directory, member.name).open("wb") as target:
                shutil.copyfileobj(source, target)
        yield Path(directory, path.name)


@dataclass(frozen=True)
class _Index:
    archive: zipfile.ZipFile
    members: dict[MemberKey, zipfile.ZipInfo]
    directories: dict[MemberKey, set[str]]


class _ReopeningFile(io.RawIOBase):
    """Holds no descriptor between reads, so that a cached index does not lock its archive on Windows."""

    def __init__(self, path: Path) -> None:
        self._path, self._position = path, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        start = self._path.stat().st_size if whence == os.SEEK_END else self._position * (whence == os.SEEK_CUR)
        if start + offset < 0:
            raise OSError(errno.EINVAL, "it is damaged or cut short")
        self._position = start + offset
        return self._position

    def read(self, size: int = -1) -> bytes:
        with self._path.open("rb") as file:
            file.seek(self._position)
            content = file.read(size)
        self._position += len(content)
        return content


class _MemberStream(io.RawIOBase):
    """A decompressing stream that reports corrupt data as InputError."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.name = stream, ""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        with _translate_decoding_errors():
            return self._stream.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        with _translate_decoding_errors():
            content = self._stream.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)


@contextmanager
def _translate_decoding_errors() -> Iterator[None]:
    try:
        yield
    except _DECODING_ERRORS as error:  # their messages name members, whose paths may identify the patient
        raise InputError("The archive is damaged, cut short, or not a .zip file. Copy it again.") from error


def _find_archive(path: Path) -> Path | None:
    parts = path.parts
    prefixes = (Path(*parts[: i + 1]) for i, part in enumerate(parts) if part.lower().endswith(ARCHIVE_EXTENSION))
    return next(filter(os.path.isfile, prefixes), None)


@lru_cache(maxsize=2)
def _read_index(path: Path, byte_count: int, modified_ns: int) -> _Index:
    """Read and validate the central directory. `modified_ns` only invalidates the cache."""
    with _translate_decoding_errors():
        index = _Index(zipfile.ZipFile(_ReopeningFile(path)), {}, {(): set()})
    members = [member for member in index.archive.infolist() if not member.filename.endswith(("/", "\\"))]
    if len(members) > MAX_ARCHIVE_MEMBERS:
        raise InputError(f"The archive holds {len(members):,} files, and the limit is {MAX_ARCHIVE_MEMBERS:,}.")
    check_compression_ratio(sum(member.file_size for member in members), byte_count)
    for member_index, member in enumerate(members):
        _check_member(member)
        key = _parse_member_name(member)
        while key in index.members:  # an export that was flattened repeats its file names
            key = (*key[:-1], f"{member_index}_{key[-1]}")
        index.members[key] = member
        for depth, name in enumerate(key):
            index.directories.setdefault(key[:depth], set()).add(name)
    return index


def _check_member(member: zipfile.ZipInfo) -> None:
    if member.flag_bits & _ENCRYPTED_FLAG:
        raise InputError("The archive is encrypted. Unpack it with its password, and give the directory.")
    if member.compress_type not in _BOUNDED_COMPRESSION_TYPES:
        raise InputError(
            f"The archive uses compression method {member.compress_type}, and only Deflate can be read. "
            "Unpack it, and give the directory."
        )
    check_compression_ratio(member.file_size, member.compress_size)


def _parse_member_name(member: zipfile.ZipInfo) -> MemberKey:
    """Return path components that stay within the archive: no root, drive or `..`."""
    name = member.filename
    if not member.flag_bits & _UTF8_FLAG:
        with suppress(UnicodeError):  # macOS writes UTF-8 without setting the flag
            name = name.encode("cp437").decode()
    return tuple(part.replace(":", "_") for part in re.split(r"[/\\]", name) if part.strip(". ")) or ("_",)

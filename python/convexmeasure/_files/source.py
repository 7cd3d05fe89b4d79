"""A user's file, unpacked if it is compressed, as bytes or as text."""

import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO

# Twice the binary size of the largest dense matrix.
MAX_BYTES = 4_000_000_000
_CHUNK_BYTES = 1 << 22

# The module of the standard library that unpacks each suffix.
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}
# Tables hold too few words to tell one legacy code page from another, so only the commonest is in.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


@dataclass(frozen=True)
class Source:
    """`suffix` is that of the content, in lower case: `.mps` for `model.MPS.gz`."""

    path: Path
    suffix: str
    data: bytes

    def text(self) -> str:
        """Decoded, with every line ending as a line feed."""
        import chardet

        size = len(self.data) + 1
        found = chardet.detect(self.data, include_encodings=_ENCODINGS, max_bytes=size)
        if found["encoding"] is None:
            raise self.error(f"this is not text, but looks like {found['mime_type']}")
        return io.TextIOWrapper(io.BytesIO(self.data), found["encoding"], "replace").read()

    def error(self, cause: str) -> ValueError:
        return ValueError(f"{self.path}: {cause}")


def load(path: str | os.PathLike[str]) -> Source:
    """Reads the whole file. A `.zip` must hold one file, whose name then gives the suffix."""
    path = Path(path)
    require_size(path.stat().st_size, f"{path}: the file")
    data = path.read_bytes()
    suffix = path.suffix.lower()
    if suffix == ".zip":
        return _only_member(path, data)
    if suffix not in _CODECS:
        return Source(path, suffix, data)
    with _unpacking(path), import_module(_CODECS[suffix]).open(io.BytesIO(data)) as stream:
        return Source(path, Path(path.stem).suffix.lower(), _unpacked(stream))


def _unpacked(stream: IO[bytes]) -> bytes:
    """A small file can unpack to any size, so it is read in pieces."""
    content = io.BytesIO()
    while content.write(stream.read(_CHUNK_BYTES)):
        require_size(content.tell())
    return content.getvalue()


def require_size(size: int, what: str = "its content") -> None:
    """In bytes."""
    if size > MAX_BYTES:
        raise ValueError(f"{what} is beyond the limit of {MAX_BYTES / 1e9:g} GB")


def _only_member(path: Path, data: bytes) -> Source:
    with _unpacking(path), zipfile.ZipFile(io.BytesIO(data)) as archive:
        # macOS adds hidden files to the archives that it makes.
        names = [
            name
            for name in archive.namelist()
            if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")
        ]
        if len(names) == 1:
            require_size(archive.getinfo(names[0]).file_size)
            return Source(path, PurePosixPath(names[0]).suffix.lower(), archive.read(names[0]))
    raise ValueError(f"{path}: the archive holds {len(names)} files, and must hold one")


@contextmanager
def _unpacking(path: Path) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        # Each codec has errors of its own, with no common base, and a .zip may use any codec.
        raise ValueError(f"{path}: cannot be unpacked: {error}") from None

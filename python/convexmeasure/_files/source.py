"""A user's file, unpacked if it is compressed, as bytes or as text."""

import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path, PurePosixPath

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
    data = path.read_bytes()
    suffix = path.suffix.lower()
    if suffix == ".zip":
        return _only_member(path, data)
    if suffix not in _CODECS:
        return Source(path, suffix, data)
    codec = import_module(_CODECS[suffix])
    with _unpacking(path):
        return Source(path, Path(path.stem).suffix.lower(), codec.decompress(data))


def _only_member(path: Path, data: bytes) -> Source:
    with _unpacking(path), zipfile.ZipFile(io.BytesIO(data)) as archive:
        # macOS adds hidden files to the archives that it makes.
        names = [
            name
            for name in archive.namelist()
            if not name.endswith("/") and not PurePosixPath(name).name.startswith(".")
        ]
        if len(names) == 1:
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

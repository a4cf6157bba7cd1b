"""Finding, reading, hashing and safely writing files."""

import hashlib
import io
import json
import os
import re
import shutil
import sys
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import smart_open

from .errors import InputError

STDIN = Path("-")
MAX_LINE = 1_000_000  # characters; also the longest text that spaCy takes by default

# What "surrogateescape" makes of bad bytes, and the NULs that give UTF-16 away.
_NOT_TEXT = re.compile("[\0\udc80-\udcff]")


def file_kind(path: Path) -> str:
    """The suffix that names a file's format: ".txt" for both "a.txt" and "A.TXT.GZ"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def find_files(path: Path, kinds: Collection[str]) -> list[Path]:
    """The file itself, or the files of these kinds anywhere in a folder, sorted."""
    if path != STDIN and not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    found = [file for file in _visible_files(path) if file_kind(file) in kinds]
    if not found:
        raise InputError(f"{path}: the folder holds no {' or '.join(kinds)} file")
    return found


def read_lines(path: Path, limit: int = MAX_LINE) -> Iterator[tuple[int, str]]:
    """Numbered lines of UTF-8 text, gzipped or not, without line ends or byte order marks."""
    try:
        with _open_text(path) as file:
            for number, line in enumerate(iter(lambda: file.readline(limit + 1), ""), 1):
                line = line.removesuffix("\n")
                if bad := _NOT_TEXT.search(line):
                    cause = "a NUL character, as in UTF-16" if bad[0] == "\0" else "an invalid byte"
                    raise InputError(
                        f"{path}:{number}: not UTF-8 text: it has {cause}. Save it as UTF-8."
                    )
                if len(line) > limit:
                    raise InputError(
                        f"{path}:{number}: the line is longer than {limit:,} characters. "
                        "Put each paragraph on its own line."
                    )
                yield number, line.lstrip("\ufeff")
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: can't be read: {error}") from None


def _open_text(path: Path) -> TextIO:
    binary = sys.stdin.buffer if path == STDIN else smart_open.open(path.absolute(), "rb")
    return io.TextIOWrapper(binary, encoding="utf-8", errors="surrogateescape")


def rereadable(path: Path, copy: Path) -> Path:
    """The path itself or, for standard input and pipes, which give their bytes once, a copy."""
    if path != STDIN and not path.is_fifo():
        return path
    with sys.stdin.buffer if path == STDIN else path.open("rb") as pipe, copy.open("wb") as file:
        shutil.copyfileobj(pipe, file)
    return copy


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a place to write a file or folder, which becomes `path` only once it is complete."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft, old = (path.with_name(f".{path.name}.{role}") for role in ("draft", "old"))
    remove(draft)
    try:
        yield draft
        if draft.is_dir() and path.is_dir():
            remove(old)
            path.rename(old)
        draft.replace(path)
    finally:
        remove(draft)
    remove(old)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def fingerprint(settings: object, paths: Iterable[Path] = ()) -> str:
    """SHA-256 of some JSON settings and of what these files and folders hold, wherever they lie."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True, default=str).encode())
    for path in paths:
        for file in _visible_files(path) if path.is_dir() else [path]:
            digest.update(os.fsencode(f"{file.relative_to(path).as_posix()}\0"))
            with file.open("rb") as stream:
                hashlib.file_digest(stream, lambda: digest)
    return digest.hexdigest()


def _visible_files(folder: Path) -> list[Path]:
    return sorted(
        file
        for file in folder.rglob("*")
        if file.is_file()
        and not any(
            part.startswith(".") or part == "__pycache__" for part in file.relative_to(folder).parts
        )
    )

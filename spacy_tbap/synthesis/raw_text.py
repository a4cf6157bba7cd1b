"""Paragraphs from raw text: plain, JSON Lines or Parquet."""

import heapq
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from ..errors import InputError
from ..files import MAX_LINE, file_kind, find_files, read_lines

RAW_KINDS = (".txt", ".jsonl", ".ndjson", ".parquet")
_NOT_PROSE = (".csv", ".tsv", ".conllu", ".conll", ".spacy", ".html", ".xml")
_OPEN_FILES = 64  # of one folder at a time


class Layout(StrEnum):
    PARAGRAPHS = "paragraphs"  # a line is a paragraph
    WRAPPED = "wrapped"  # a blank line ends a paragraph
    SENTENCES = "sentences"  # a line is a sentence


@dataclass(frozen=True)
class RawFormat:
    layout: Layout = Layout.PARAGRAPHS
    field: str = "text"  # of JSON Lines and Parquet


def read_paragraphs(path: Path, raw_format: RawFormat) -> Iterator[str]:
    """The paragraphs of a file or folder, in order."""
    for file in find_files(path, RAW_KINDS):
        yield from _read_file(file, raw_format)


def mix_paragraphs(paths: Iterable[Path], raw_format: RawFormat) -> Iterator[str]:
    """The paragraphs of all sources, each source giving as much text as the others."""
    return _interleave(
        _interleave(_read_file(file, raw_format) for file in find_files(path, RAW_KINDS))
        for path in paths
    )


def _interleave(streams: Iterable[Iterator[str]]) -> Iterator[str]:
    waiting = enumerate(streams)
    heap = [(0, *stream) for _, stream in zip(range(_OPEN_FILES), waiting)]
    while heap:
        given, number, stream = heapq.heappop(heap)
        if (paragraph := next(stream, None)) is not None:
            heapq.heappush(heap, (given + len(paragraph), number, stream))
            yield paragraph
        elif successor := next(waiting, None):
            heapq.heappush(heap, (given, *successor))


def _read_file(path: Path, raw_format: RawFormat) -> Iterator[str]:
    kind = file_kind(path)
    if kind in _NOT_PROSE:
        raise InputError(f"{path}: a {kind} file is not raw text. Use .txt, .jsonl or .parquet.")
    if kind == ".parquet":
        lines = _record_lines(path, _parquet_values(path, raw_format.field))
    elif kind in (".jsonl", ".ndjson", ".json"):
        lines = _record_lines(path, _json_values(path, raw_format.field))
    else:
        lines = read_lines(path)
    pending: list[str] = []
    size = 0
    for number, line in lines:
        if line := line.strip():
            pending.append(line)
            size += len(line) + 1
        if size > MAX_LINE + 1:
            raise InputError(f"{path}:{number}: a paragraph is over {MAX_LINE:,} characters long")
        if pending and (not line or raw_format.layout != Layout.WRAPPED):
            yield " ".join(pending)
            pending, size = [], 0
    if pending:
        yield " ".join(pending)


def _record_lines(path: Path, values: Iterable[tuple[int, object]]) -> Iterator[tuple[int, str]]:
    """Each record's text as lines, with a blank one to end it."""
    for number, value in values:
        if not isinstance(value, str | None):
            raise InputError(f"{path}:{number}: the field holds {value!r:.40}, which is not text")
        # JSON can spell half of an emoji, where someone cut a text short.
        text = (value or "").encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        for line in [*text.replace("\0", " ").splitlines(), ""]:
            yield number, line


def _json_values(path: Path, field: str) -> Iterator[tuple[int, object]]:
    for number, line in read_lines(path, limit=100 * MAX_LINE):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}:{number}: not one JSON object: {error.msg}") from None
        if not isinstance(record, dict):
            raise InputError(f"{path}:{number}: expected one JSON object on each line")
        yield number, record[_match_field(field, record, f"{path}:{number}")]


def _parquet_values(path: Path, field: str) -> Iterator[tuple[int, object]]:
    import pyarrow.parquet  # slow to import, and rarely needed

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            column = _match_field(field, file.schema_arrow.names, str(path))
            batches = file.iter_batches(batch_size=256, columns=[column])
            yield from enumerate((v for batch in batches for v in batch[0].to_pylist()), 1)
    except (OSError, pyarrow.ArrowException) as error:
        raise InputError(f"{path}: can't be read as Parquet: {error}") from None


def _match_field(field: str, names: Iterable[str], place: str) -> str:
    names = list(names)
    matches = [field] if field in names else [n for n in names if n.lower() == field.lower()]
    if len(matches) != 1:
        raise InputError(
            f"{place}: no field '{field}' among {', '.join(names) or 'none'}. "
            "Name the one with the text, with --field or [data] field."
        )
    return matches[0]

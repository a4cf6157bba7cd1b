"""Synthesis from start to end: select text, hand shards to the workers, record them in order."""

import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from wasabi import msg

from ..errors import InputError
from ..files import find_files, fingerprint
from ..progress import progress_bar
from .folder import CorpusFolder, Receipt
from .raw_text import RAW_KINDS, Layout, RawFormat, mix_paragraphs
from .selection import ShardInput, rough_sentences, shard_inputs
from .shard import Pipelines, Shard
from .workers import Workers, local_workers, ray_workers, usable_cores

SHARD_SIZE = 1000


def synthesize(
    sources: Sequence[Path],
    pipelines: Pipelines,
    output: str,
    *,
    raw_format: RawFormat = RawFormat(),
    held_out: Iterable[str] = (),
    max_sentences: int | None = None,
    shard_size: int = SHARD_SIZE,
    workers: int | None = None,
    ray_address: str | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write a synthetic corpus, or finish the one in `output`, and return its manifest."""
    held_out = sorted(set(held_out))
    expected = count_sentences(sources, raw_format, max_sentences)
    source_hashes = [fingerprint(None, find_files(path, RAW_KINDS)) for path in sources]
    hashes = pipelines.hashes()
    code = [Path(file) for file in pipelines.code if Path(file).is_file()]
    header = {
        "identity": {
            **hashes,
            "code": fingerprint(None, code),
            "sources": source_hashes,
            "held_out": fingerprint(held_out),
            "layout": raw_format.layout.value,
            "field": raw_format.field,
            "shard_size": shard_size,
        },
        "names": {
            "production": pipelines.production,
            "teacher": pipelines.teacher,
            "sources": [str(path) for path in sources],
        },
        "max_sentences": max_sentences,
    }
    inputs = shard_inputs(
        mix_paragraphs(sources, raw_format),
        held_out,
        size=shard_size,
        one_sentence=raw_format.layout == Layout.SENTENCES,
    )
    if ray_address:
        start_workers = ray_workers(pipelines.absolute(), hashes, ray_address, workers)
    else:
        start_workers = local_workers(pipelines, workers or _default_workers(pipelines, expected))
    folder = CorpusFolder(output)
    with folder.locked(), start_workers as pool:
        folder.begin(header, max_sentences, overwrite=overwrite)
        with progress_bar("Synthesizing", "sentence", total=expected) as bar:
            run = _Run(folder, pool, max_sentences, bar)
            run.make_all(inputs)
        if not run.sentences:
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in run.dropped.items())
            raise InputError(f"Every sentence of the raw text was dropped: {reasons}.")
        return folder.finish(header, run.receipts, run.dropped)


def _default_workers(pipelines: Pipelines, sentences: int) -> int:
    """Two processes beat two threads, once there is enough work to pay for loading twice."""
    return min(2, usable_cores()) if pipelines.gpu_id < 0 and sentences >= 10_000 else 1


def count_sentences(sources: Sequence[Path], raw_format: RawFormat, limit: int | None) -> int:
    """A rough count up to the limit. Reading ahead also finds a bad line before any slow work."""
    for path in sources:
        if not any(mix_paragraphs([path], raw_format)):
            raise InputError(f"{path}: holds no text")
    total = 0
    for paragraph in mix_paragraphs(sources, raw_format):
        total += len(rough_sentences(paragraph))
        if limit and total >= limit:
            return limit
    return total


@dataclass
class _Job:
    text: ShardInput
    result: "Receipt | Future[Shard]"

    @property
    def sentences(self) -> int:
        return (self.result if isinstance(self.result, Receipt) else self.text).sentences


class _Run:
    """Shards are recorded in order, so the corpus doesn't depend on which worker was faster."""

    def __init__(self, folder: CorpusFolder, workers: Workers, limit: int | None, bar: Any) -> None:
        self.folder, self.workers, self.limit, self.bar = folder, workers, limit, bar
        self.in_flight: deque[_Job] = deque()
        self.receipts: list[Receipt] = []
        self.dropped: Counter[str] = Counter()
        self.sentences = self.new_words = 0
        self.started = time.monotonic()

    @property
    def room(self) -> float:
        return self.limit - self.sentences if self.limit else float("inf")

    def make_all(self, inputs: Iterator[ShardInput]) -> None:
        for text in inputs:
            # The shard that the limit may fall in waits for the others, to learn where.
            while self.in_flight and (
                len(self.in_flight) >= self.workers.capacity
                or sum(job.sentences for job in self.in_flight) + text.sentences > self.room
            ):
                self._record(self.in_flight.popleft())
            if not self.room:
                break
            self.in_flight.append(self._start(text))
        while self.in_flight and self.room:
            self._record(self.in_flight.popleft())
        self.bar.total = self.bar.n

    def _start(self, text: ShardInput) -> _Job:
        receipt = self.folder.receipt(len(self.receipts) + len(self.in_flight))
        if receipt and receipt.text_hash == fingerprint(text.paragraphs):
            if self.folder.is_intact(receipt):
                return _Job(text, receipt)
            with self.bar.external_write_mode():
                msg.warn(f"{receipt.file} is damaged or missing, and is made again")
        return _Job(text, self._submit(text, is_next=not self.in_flight))

    def _submit(self, text: ShardInput, *, is_next: bool) -> "Future[Shard]":
        return self.workers.submit(
            text.paragraphs, int(self.room) if self.limit and is_next else None
        )

    def _record(self, job: _Job) -> None:
        if not self.room:
            return
        made = job.result if isinstance(job.result, Receipt) else job.result.result()
        if made.sentences > self.room or (made.is_cut and made.sentences < self.room):
            made = self._submit(job.text, is_next=True).result()
        if isinstance(made, Shard):
            self.new_words += made.words
            made = self.folder.write_shard(
                len(self.receipts), text_hash=fingerprint(job.text.paragraphs), **vars(made)
            )
            speed = self.new_words / (time.monotonic() - self.started)
            self.bar.set_postfix_str(f"{speed:,.0f} words/s", refresh=False)
        self.receipts.append(made)
        self.dropped.update(job.text.dropped)
        self.sentences += made.sentences
        self.bar.total = max(self.bar.total, self.sentences)
        self.bar.update(made.sentences)

"""A student as its users meet it. Run this in an environment with spaCy and the wheel alone.

python benchmarks/installed_wheel.py PACKAGE TEXT.gz...

It reports loading time, peak memory (Linux), agreement with stock spaCy on the first text's last
100,000 words, and memory over ten million words inside memory zones.
"""

import gzip
import importlib
import resource
import sys
import time
from itertools import islice
from pathlib import Path

import spacy

ZONE_TEXTS = 1000
REPORT_WORDS = 2_000_000


def lines(*paths):
    for path in paths:
        with gzip.open(path, "rt", encoding="utf-8") as file:
            yield from filter(None, map(str.strip, file))


def last_words(path, words):
    count = sum(len(line.split()) for line in lines(path))
    return [line for line in lines(path) if (count := count - len(line.split())) < words]


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() // 10**6


def main(package, *paths):
    started = time.perf_counter()
    nlp = spacy.load(package)
    print(f"Loaded in {time.perf_counter() - started:.2f} s")
    texts = last_words(paths[0], 100_000)
    fast = [doc.to_array(["HEAD", "DEP"]) for doc in nlp.pipe(texts)]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 // 10**6
    words = sum(map(len, fast))
    print(f"Peak after {words:,} words: {peak} MB")

    stream, total, report_at = lines(*paths), 0, 0
    while total < 10_000_000 and (batch := list(islice(stream, ZONE_TEXTS))):
        with nlp.memory_zone():
            total += sum(map(len, nlp.pipe(batch)))
        if total >= report_at:
            print(f"In zones, after {total:,} words: {resident_megabytes()} MB", flush=True)
            report_at += REPORT_WORDS

    stock = importlib.import_module(package).load(fast=False).pipe(texts)
    other = sum(
        (a != doc.to_array(["HEAD", "DEP"])).any(axis=1).sum() for a, doc in zip(fast, stock)
    )
    print(f"Stock spaCy differs on {other} arcs: {1 - other / words:.4%} agree")


if __name__ == "__main__":
    main(*sys.argv[1:])

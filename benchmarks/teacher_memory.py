"""The teacher's time and memory on a huge sentence, a huge document and a long stream (Linux).

python benchmarks/teacher_memory.py TEACHER RAW.txt
"""

import re
import time
from itertools import islice
from pathlib import Path

import typer
from spacy.tokens import Doc
from spacy.util import minibatch

from spacy_tbap.pipelines import load_pipeline
from spacy_tbap.synthesis.raw_text import RawFormat, read_paragraphs
from spacy_tbap.synthesis.selection import rough_sentences


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) // 1024


def measure(label, nlp, doc):
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, started = megabytes("VmRSS"), time.perf_counter()
    nlp(doc)
    seconds, extra = time.perf_counter() - started, megabytes("VmHWM") - before
    print(
        f"{label}: {seconds:.1f} s, peak {extra} MB beyond the model, {len(list(doc.sents))} trees"
    )


def main(teacher: str, raw: Path, document_words: int = 100_000, stream: int = 100_000):
    nlp = load_pipeline(teacher)
    nlp("Warm up.")

    def sentences():
        return (s for text in read_paragraphs(raw, RawFormat()) for s in rough_sentences(text))

    words = [token.text for doc in nlp.tokenizer.pipe(islice(sentences(), 20_000)) for token in doc]
    starts = [True] + [False] * 1499
    measure("1,500-word sentence", nlp, Doc(nlp.vocab, words[:1500], sent_starts=starts))
    measure(f"{document_words:,}-word document", nlp, Doc(nlp.vocab, words[:document_words]))
    for tenth, texts in enumerate(minibatch(islice(sentences(), stream), stream // 10 or 1), 1):
        for _ in nlp.pipe(texts):
            pass
        print(f"after {tenth * len(texts):,} sentences: {megabytes('VmRSS')} MB")


if __name__ == "__main__":
    typer.run(main)

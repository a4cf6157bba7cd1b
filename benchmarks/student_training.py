"""Student training: its speed beside stock `spacy train`, and its peak memory (Linux).

python benchmarks/student_training.py speed CONFIG CORPUS DEV
python benchmarks/student_training.py memory CONFIG STUDENT DEV RAW...

For `memory`, a student parses the raw text into corpora of the sizes wanted.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import spacy
import typer

from spacy_tbap.student.runtime.fast import accelerate
from spacy_tbap.synthesis.raw_text import RawFormat, mix_paragraphs
from spacy_tbap.synthesis.runner import SHARD_SIZE
from spacy_tbap.treebank.docs import write_docs

app = typer.Typer()


def train(module, config, corpus, dev, *overrides):
    """Seconds and peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", module, "train", config, "--output", folder]
        command += ["--paths.train", corpus, "--paths.dev", dev, *map(str, overrides)]
        started = time.monotonic()
        process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, env={**os.environ, "OMP_NUM_THREADS": "1"}
        )
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise typer.Exit(1)
    return time.monotonic() - started, usage.ru_maxrss // 1024


@app.command()
def speed(config: Path, corpus: Path, dev: Path, steps: int = 200):
    """A run of one step is subtracted, which leaves out start-up and scoring."""
    batch_words = spacy.util.load_config(config)["training"]["batcher"]["size"]
    for module in ("spacy", "spacy_tbap"):
        short, long = (
            train(module, config, corpus, dev, "--training.max_steps", n)[0] for n in (1, steps + 1)
        )
        print(f"| {module} train | {steps * batch_words / (long - short):,.0f} |", flush=True)


@app.command()
def memory(
    config: Path, student: Path, dev: Path, raw: list[Path], sizes: list[int] = [30_000, 300_000]
):
    """One pass over each corpus."""
    nlp = accelerate(spacy.load(student))
    docs = nlp.pipe(mix_paragraphs(raw, RawFormat()))
    batch_words = spacy.util.load_config(config)["training"]["batcher"]["size"]
    sentences = words = 0
    with tempfile.TemporaryDirectory() as corpus:
        for size in sizes:
            while sentences < size:
                shard, end = [], sentences + SHARD_SIZE
                while sentences < end:
                    shard.append(next(docs))
                    sentences += len(list(shard[-1].sents))
                    words += len(shard[-1])
                write_docs(shard, Path(corpus, f"{sentences}.spacy"))
            steps = ["--training.max_steps", words // batch_words, "--training.patience", 0]
            peak = train("spacy_tbap", config, corpus, dev, *steps)[1]
            print(f"{sentences:,} sentences, {words:,} words: peak {peak} MB", flush=True)


if __name__ == "__main__":
    app()

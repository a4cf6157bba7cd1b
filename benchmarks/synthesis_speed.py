"""Words a second of `spacy-tbap synthesize`, start-up included, beside bare torch loops.

    python benchmarks/synthesis_speed.py PRODUCTION TEACHER DEV.conllu RAW...

To see an older CPU, set ONEDNN_MAX_CPU_ISA=AVX2 and SPACY_TBAP_CPU_FEATURES=avx2.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bare
import torch
import typer
from spacy.util import minibatch
from spacy.vocab import Vocab

from spacy_tbap.evaluation.scoring import evaluate
from spacy_tbap.pipelines import load_pipeline
from spacy_tbap.teacher.decoding import best_tree
from spacy_tbap.teacher.precision import converted
from spacy_tbap.treebank.corpus import all_docs
from spacy_tbap.treebank.parsing import TreebankParser
from spacy_tbap.treebank.reading import read_treebank


@torch.inference_mode()
def bare_loop(nlp, sentences, number_format):
    """Ready-made words in, heads and labels out: 32 sentences of like length at a time."""
    shim = nlp.get_pipe("transformer").model.shims[0]
    encoder = converted(shim._model, number_format).eval()
    network = nlp.get_pipe("tbap_parser").model.shims[0]._model.eval()
    started = time.perf_counter()
    for batch in minibatch(sorted(sentences, key=len), 32):
        vectors = bare.word_vectors(encoder, shim.tokenizer, batch)
        states, arcs, _ = bare.score_arcs(network, vectors, batch)
        for own_states, own_arcs, size in zip(states, arcs, map(len, batch)):
            heads = best_tree(own_arcs[:size, :size].numpy())
            network.score_labels(own_states[:size], own_states[heads]).argmax(1)
    return sum(map(len, sentences)) / (time.perf_counter() - started)


def main(
    production: str,
    teacher: str,
    dev: Path,
    raw: list[Path],
    exclude: list[Path] = [],
    keep: Path | None = typer.Option(None, help="A new folder that gets a copy of the corpus."),
    sentences: int = 50_000,
    bare_sentences: int = 500,
    workers: int = 2,
    formats: list[str] = ["float32", "bfloat16"],
):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "spacy_tbap", "synthesize", *raw, "--output", folder]
        command += ["--production", production, "--teacher", teacher]
        command += ["--max-sentences", str(sentences), "--workers", str(workers)]
        command += [f"--exclude={path}" for path in exclude]
        started = time.perf_counter()
        subprocess.run(command, check=True)
        seconds = time.perf_counter() - started
        ours = json.loads(Path(folder, "manifest.json").read_text())["words"] / seconds
        parsed = [[t.text for t in s] for doc in all_docs(folder, Vocab()) for s in doc.sents]
        if keep:
            shutil.copytree(folder, keep)
    nlp, gold = load_pipeline(teacher), list(read_treebank(dev))

    def las():
        return evaluate(TreebankParser(nlp), gold, gold_tokens=True)["LAS"]

    print(f"synthesize      {ours:6.0f} words/s  LAS {las():.2f}")
    for number_format in formats:
        speed = bare_loop(nlp, parsed[:: max(1, len(parsed) // bare_sentences)], number_format)
        nlp.get_pipe("transformer").model.shims[0].precision = number_format
        print(
            f"bare {number_format:11}{speed:6.0f} words/s  LAS {las():.2f}; "
            f"ours is {ours / speed:.2f} times it"
        )


if __name__ == "__main__":
    typer.run(main)

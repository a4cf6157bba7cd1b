"""How well `dep_confidence` tells right arcs from wrong ones, on a treebank's own words.

python benchmarks/confidence.py TEACHER TEST.conllu
"""

from pathlib import Path

import numpy
import typer

from spacy_tbap.pipelines import load_pipeline
from spacy_tbap.treebank.docs import copy_attrs, words_doc
from spacy_tbap.treebank.reading import read_treebank


def main(teacher: str, treebank: Path):
    nlp = load_pipeline(teacher)
    golds = [words_doc(nlp.vocab, [sentence]) for sentence in read_treebank(treebank)]
    docs = nlp.pipe(copy_attrs(gold, ["SENT_START"]) for gold in golds)
    pairs = [pair for doc, gold in zip(docs, golds) for pair in zip(doc, gold)]
    confidence = numpy.array([token._.dep_confidence for token, _ in pairs])
    right = numpy.array([(a.head.i, a.dep_) == (b.head.i, b.dep_) for a, b in pairs])
    wrong = numpy.sort(confidence[~right])
    below = sum(wrong.searchsorted(confidence[right], side) for side in ("left", "right")) / 2
    bins = (confidence * 10).astype(int).clip(max=9)
    gaps = numpy.bincount(bins, weights=confidence - right)
    print(f"AUC {below.mean() / len(wrong):.3f}")
    print(f"mean confidence {confidence.mean():.3f}, accuracy {right.mean():.3f}")
    print(f"calibration error over ten bins {numpy.abs(gaps).sum() / len(pairs):.3f}")


if __name__ == "__main__":
    typer.run(main)

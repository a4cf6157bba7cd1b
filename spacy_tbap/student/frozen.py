"""Frozen means identical: comparing what two pipelines make of the same text."""

from collections import Counter
from collections.abc import Sequence

import numpy
from spacy.language import Language
from spacy.tokens import Doc

from ..progress import progress_bar
from ..treebank.parsing import pipe

_LAYERS = {
    "tags": ["TAG", "POS"],
    "morphology": ["MORPH"],
    "lemmas": ["LEMMA", "NORM"],
    "entities": ["ENT_IOB", "ENT_TYPE", "ENT_KB_ID", "ENT_ID"],
}


def count_changes(original: Language, changed: Language, texts: Sequence[str]) -> dict[str, int]:
    """For each layer that differs, the number of tokens where it does."""
    changes: Counter[str] = Counter()
    pairs = zip(pipe(original, texts), pipe(changed, texts))
    for old, new in progress_bar(
        "Comparing", "text", iterable=pairs, total=len(texts), leave=False
    ):
        if [t.text_with_ws for t in old] != [t.text_with_ws for t in new]:
            changes["tokens"] += len(old)
            continue
        if old.has_annotation("SENT_START"):
            changes["sentences"] += int((_starts(old) != _starts(new))[1:].sum())
        for layer, attrs in _LAYERS.items():
            differs = old.to_array(attrs) != new.to_array(attrs)
            changes[layer] += int(differs.reshape(len(old), len(attrs)).any(axis=1).sum())
    return dict(+changes)


def describe_changes(changes: dict[str, int]) -> str:
    return ", ".join(f"{layer} on {count:,} tokens" for layer, count in changes.items())


def _starts(doc: Doc) -> numpy.ndarray:
    return doc.to_array("SENT_START") == 1

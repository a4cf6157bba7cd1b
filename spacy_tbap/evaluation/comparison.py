"""Comparing parses of one test set: confidence intervals, and where the differences lie."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy
from numpy import ndarray

from ..treebank.sentence import Sentence, paragraphs
from .scoring import official_counts, scorable

_SAMPLES = 2000
_LENGTHS = (10, 20, 30, 40)

Place = tuple[int, int, int]  # a word's token, by its first and last character, and its rank there


class Arc(NamedTuple):
    head: Place | None
    label: str


def resampled_las(gold: Sequence[Sentence], system: Sequence[Sentence]) -> ndarray:
    """Official LAS on bootstrap samples of the paragraphs. Each system gets the same samples."""
    groups: list[list[Sentence]] = []
    for sentence in system:
        groups += [[]] * sentence.starts_paragraph
        groups[-1].append(sentence)
    pairs = zip(paragraphs(scorable(gold)), groups, strict=True)
    counts = numpy.array([official_counts(*pair) for pair in pairs])
    rng = numpy.random.default_rng(0)
    samples = [counts[rng.integers(len(counts), size=len(counts))].sum(0) for _ in range(_SAMPLES)]
    correct, gold_words, system_words = numpy.transpose(samples)
    return 200 * correct / (gold_words + system_words)


def interval(samples: ndarray) -> tuple[float, float]:
    """The middle 95%."""
    low, high = numpy.percentile(samples, [2.5, 97.5])
    return float(low), float(high)


def placed_arcs(sentences: Sequence[Sentence]) -> Iterator[dict[Place, Arc]]:
    """Each sentence's arcs, under keys that hold in any tokenization of the text."""
    start = 0
    for sentence in sentences:
        places = []
        for token in sentence.tokens:
            end = start + len("".join(token.form.split()))
            places += [(start, end, rank) for rank in range(len(token.words))]
            start = end
        yield {
            place: Arc(
                places[word.head - 1] if word.head else None, (word.label or "").split(":")[0]
            )
            for place, word in zip(places, sentence.words)
        }


def recall_by(
    key: Callable[[Arc, int], str], gold: Sequence[Sentence], system: Sequence[Sentence]
) -> dict[str, tuple[int, float]]:
    """For each group of gold arcs: its size, and the percentage that the system has."""
    found = {place: arc for arcs in placed_arcs(system) for place, arc in arcs.items()}
    totals: Counter[str] = Counter()
    right: Counter[str] = Counter()
    for arcs in placed_arcs(scorable(gold)):
        for place, arc in arcs.items():
            totals[group := key(arc, len(arcs))] += 1
            right[group] += found.get(place) == arc
    return {group: (total, 100 * right[group] / total) for group, total in totals.most_common()}


def by_label(arc: Arc, sentence_length: int) -> str:
    return arc.label


def by_length(arc: Arc, sentence_length: int) -> str:
    limit = next((limit for limit in _LENGTHS if sentence_length <= limit), None)
    return f"{limit - 9:2} to {limit}" if limit else f"over {_LENGTHS[-1]}"


def disagreements(
    gold: Sequence[Sentence], first: Sequence[Sentence], second: Sequence[Sentence]
) -> Iterator[tuple[Sentence, list[tuple[Sentence, int]]]]:
    """Gold sentences whose words both systems found but parsed apart, with each one's errors."""
    systems = [
        {tuple(arcs): (sentence, arcs) for sentence, arcs in zip(own, placed_arcs(own))}
        for own in (first, second)
    ]
    gold = scorable(gold)
    for sentence, arcs in zip(gold, placed_arcs(gold)):
        parses = [own[tuple(arcs)] for own in systems if tuple(arcs) in own]
        if len(parses) == 2 and parses[0][1] != parses[1][1]:
            yield sentence, [(s, len(arcs.items() - own.items())) for s, own in parses]

"""CoNLL 2018 scores, computed by the official scorer."""

import io
from collections.abc import Iterable, Sequence
from typing import Any

from spacy.language import Language
from udtools import udeval

from ..errors import InputError
from ..progress import progress_bar
from ..treebank.conversion import convert
from ..treebank.multiword import MultiwordTable
from ..treebank.parsing import TreebankParser, export_doc
from ..treebank.sentence import Sentence, paragraph_text, paragraphs
from ..treebank.writing import format_conllu

METRICS = ("LAS", "UAS", "Words", "Sentences")

Scores = dict[str, float]


def evaluate(
    parser: TreebankParser,
    gold: Iterable[Sentence],
    *,
    gold_tokens: bool = False,
    gold_tags: bool = False,
) -> Scores:
    """Scores in percent: from raw text, ten sentences to a paragraph, or on the gold words."""
    gold = scorable(gold)
    return official_scores(gold, parse_gold(parser, gold, gold_tokens, gold_tags))


def parse_gold(
    parser: TreebankParser, gold: list[Sentence], gold_tokens: bool = False, gold_tags: bool = False
) -> list[Sentence]:
    if gold_tokens:
        parsed = parser.parse_words(gold, give_tags=gold_tags)
    else:
        parsed = parser.parse_texts(map(paragraph_text, paragraphs(gold)))
    return list(progress_bar("Parsing", "sentence", iterable=parsed, total=len(gold), leave=False))


def ceiling(gold: Iterable[Sentence], production: Language, multiwords: MultiwordTable) -> Scores:
    """What a perfect parser would score on this pipeline's tokens."""
    gold = scorable(gold)
    docs = convert(gold, production)
    return official_scores(gold, (s for doc in docs for s in export_doc(doc, multiwords)))


def official_scores(gold: Sequence[Sentence], system: Iterable[Sentence]) -> Scores:
    scores = _official(gold, system)
    return {metric: round(100 * scores[metric].f1, 2) for metric in METRICS}


def official_counts(gold: Sequence[Sentence], system: Iterable[Sentence]) -> tuple[int, int, int]:
    """What LAS is made of: right arcs, gold words and system words."""
    las = _official(gold, system)["LAS"]
    return las.correct, las.gold_total, las.system_total


def _official(gold: Sequence[Sentence], system: Iterable[Sentence]) -> dict[str, Any]:
    try:
        return udeval.evaluate(_load(gold), _load(system))
    except udeval.UDError as error:
        raise InputError(f"The parses can't be scored: {error}") from None


def scorable(sentences: Iterable[Sentence]) -> list[Sentence]:
    complete = [sentence for sentence in sentences if sentence.is_complete]
    if not complete:
        raise InputError("No sentence has a head and a label for each word, so none can be scored.")
    return complete


def _load(sentences: Iterable[Sentence]) -> object:
    return udeval.load_conllu(io.StringIO("".join(format_conllu(sentences))), "", {})

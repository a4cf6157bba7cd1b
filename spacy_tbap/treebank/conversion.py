"""A treebank as Docs: on its own words, or on a production pipeline's tokens."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import tee

from spacy.language import Language
from spacy.tokens import Doc
from spacy.vocab import Vocab

from .alignment import move_trees
from .docs import words_doc
from .parsing import pipe
from .sentence import Sentence, paragraph_text, paragraphs


@dataclass
class ConversionCounts:
    sentences: int = 0
    words: int = 0
    aligned_words: int = 0
    tokens: int = 0
    missing_arcs: int = 0

    def __str__(self) -> str:
        return (
            f"{self.sentences:,} sentences, {self.tokens:,} tokens; "
            f"{self.aligned_words / max(1, self.words):.1%} of the words match a token; "
            f"{self.missing_arcs:,} arcs ({self.missing_arcs / max(1, self.tokens):.1%}) "
            "are marked missing"
        )


def convert(
    sentences: Iterable[Sentence],
    production: Language | None = None,
    *,
    gold_tags: bool = False,
    counts: ConversionCounts | None = None,
) -> Iterator[Doc]:
    """Docs of ten sentences with gold trees and boundaries, adding to `counts` as they go.

    On a production pipeline's tokens they have its tags, unless `gold_tags` is set.
    """
    counts = counts or ConversionCounts()
    groups, for_texts = tee(paragraphs(sentences))
    if production is None:
        vocab = Vocab()
        docs: Iterable[Doc] = (words_doc(vocab, group) for group in for_texts)
    else:
        docs = pipe(production, map(paragraph_text, for_texts))
    for group, doc in zip(groups, docs):
        exact = move_trees(group, doc, tags=gold_tags).exact if production else [True] * len(doc)
        counts.sentences += len(group)
        counts.words += len(exact)
        counts.aligned_words += sum(exact)
        counts.tokens += len(doc)
        counts.missing_arcs += sum(not token.has_head() for token in doc)
        yield doc

"""Running any spaCy parser, on its own tokens or on a production pipeline's, to get UD trees."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import tee

from spacy.language import Language
from spacy.tokens import Doc, Span

from ..errors import InputError
from .docs import (
    TAG_ATTRS,
    copy_attrs,
    sentence_from_span,
    sentences_from_doc,
    set_sentence_starts,
    set_trees,
    words_doc,
)
from .multiword import META_KEY, MultiwordTable
from .sentence import Sentence, Word

CONFIDENCE_KEY = "sentence_confidence"  # in doc.user_data: one number for each sentence
_BATCH_CHARACTERS = 100_000


def add_trees(parser: Language, docs: Iterable[Doc]) -> Iterator[Doc]:
    """Give the docs the parser's heads and labels, and change nothing else about them."""
    originals, for_copies = tee(docs)
    copies = (unparsed_copy(doc, parser) for doc in for_copies)
    for doc, parsed in zip(originals, pipe(parser, copies)):
        _require_trees(parsed, len(doc))
        sentences = list(parsed.sents)
        heads, labels = [t.head.i for t in parsed], [t.dep_ for t in parsed]
        set_trees(doc, heads, labels, (sentence.start for sentence in sentences))
        if Span.has_extension("dep_confidence"):
            confidences = [sentence._.dep_confidence for sentence in sentences]
            if any(confidences):
                doc.user_data[CONFIDENCE_KEY] = [round(c or 0.0, 3) for c in confidences]
        yield doc


def unparsed_copy(doc: Doc, parser: Language) -> Doc:
    """Old arcs stay behind, because spaCy's parser can leave cycles on top of them."""
    copy = copy_attrs(doc, ["NORM", *TAG_ATTRS], parser.vocab)
    if len(doc) and doc.has_annotation("SENT_START"):
        set_sentence_starts(copy, (sentence.start for sentence in doc.sents))
    return copy


def _require_trees(doc: Doc, n_tokens: int) -> None:
    if len(doc) != n_tokens:
        raise InputError("The pipeline merges or splits tokens, so it can't parse given ones.")
    if not doc.has_annotation("DEP"):
        raise InputError("The pipeline has no parser.")


def pipe(nlp: Language, inputs: Iterable[str | Doc]) -> Iterator[Doc]:
    """`nlp.pipe` in batches of a set amount of text, so that long docs take no more memory."""
    batch: list[str | Doc] = []
    size = 0
    for item in inputs:
        batch.append(item)
        size += len(item) * (1 if isinstance(item, str) else 5) + 1
        if size >= _BATCH_CHARACTERS:
            yield from nlp.pipe(batch, batch_size=len(batch))
            batch, size = [], 0
    if batch:
        yield from nlp.pipe(batch, batch_size=len(batch))


class TreebankParser:
    """Text or given words in, complete UD trees out."""

    def __init__(self, nlp: Language, production: Language | None = None) -> None:
        self.nlp = nlp
        self.production = production
        self.first = production or nlp
        self.multiwords = MultiwordTable.from_json(nlp.meta.get(META_KEY, {}))

    def parse_texts(
        self, texts: Iterable[str], *, one_sentence: bool = False
    ) -> Iterator[Sentence]:
        """Each text is a paragraph or, with `one_sentence`, a sentence."""
        inputs = map(self._single_sentence, texts) if one_sentence else texts
        for doc in self._parse(inputs):
            _require_trees(doc, len(doc))
            for index, sentence in enumerate(export_doc(doc, self.multiwords)):
                sentence.starts_paragraph = index == 0 and not one_sentence
                yield sentence

    def parse_words(
        self, sentences: Iterable[Sentence], *, give_tags: bool = False
    ) -> Iterator[Sentence]:
        """The same sentences with new trees. The pipeline's tags fill in where they have none."""
        givens, for_docs = tee(sentences)
        docs = (words_doc(self.first.vocab, [s], tags=give_tags, trees=False) for s in for_docs)
        for given, doc in zip(givens, self._parse(docs)):
            _require_trees(doc, len(given.words))
            parsed = sentence_from_span(doc[:]).completed()
            yield given.with_words(map(_with_arc, given.words, parsed.words))

    def _single_sentence(self, text: str) -> Doc:
        doc = self.first.make_doc(text)
        set_sentence_starts(doc, [0] if len(doc) else [])
        return doc

    def _parse(self, inputs: Iterable[str | Doc]) -> Iterator[Doc]:
        docs = pipe(self.first, inputs)
        return add_trees(self.nlp, docs) if self.production else docs


def export_doc(doc: Doc, multiwords: MultiwordTable) -> Iterator[Sentence]:
    """A parsed doc as valid UD sentences."""
    for sentence in sentences_from_doc(doc):
        expanded = multiwords.expand(sentence.completed())
        for word in expanded.words:
            word.upos = word.upos or "X"  # CoNLL-U allows no empty UPOS
        yield expanded


def _with_arc(given: Word, parsed: Word) -> Word:
    return replace(
        parsed,
        form=given.form,
        lemma=given.lemma or parsed.lemma,
        upos=given.upos or parsed.upos or "X",
        xpos=given.xpos or parsed.xpos,
        feats=given.feats if given.upos or given.feats else parsed.feats,
    )

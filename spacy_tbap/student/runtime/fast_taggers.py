"""The production components that spacy-tbap trains, with their predictions made in NumPy."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy
from numpy import ndarray
from spacy.attrs import IS_SPACE, MORPH, POS, SENT_START
from spacy.pipeline import Morphologizer, SentenceRecognizer, Tok2Vec
from spacy.pipeline.tok2vec import Tok2VecListener
from spacy.tokens import Doc
from spacy.vocab import Vocab

from .fast_encoder import CachingEncoder, Derived

_BLOCK_WORDS = 512


class FastTok2Vec(Tok2Vec):
    @cached_property
    def encoder(self) -> Derived[CachingEncoder]:
        return Derived(CachingEncoder)

    def predict(self, docs: Any) -> Any:
        docs = list(docs)
        if not any(map(len, docs)):
            return super().predict(docs)
        # Copies, or each doc that is kept would keep its whole batch alive.
        return [own.copy() for own in by_doc(self.encoder.get(self.model)(docs), docs)]


class FastSenter(SentenceRecognizer):
    def predict(self, docs: Any) -> Any:
        return _best_labels(self, docs) or super().predict(docs)

    def set_annotations(self, docs: Any, guesses: Any) -> None:
        for doc, guess in zip([docs] if isinstance(docs, Doc) else docs, guesses):
            if not len(doc):
                continue
            given, is_space = doc.to_array([SENT_START, IS_SPACE]).view("int64").T
            # Whitespace is never a sentence of its own, which would make it a root.
            starts = (guess == 1) & (is_space == 0)
            starts[is_space.argmin()] = False
            starts[0] = True
            flags = numpy.where(starts, 1, -1)
            flags = flags if self.cfg["overwrite"] else numpy.where(given == 0, flags, given)
            doc.from_array([SENT_START], flags.astype("uint64"))


class FastMorphologizer(Morphologizer):
    # A row of POS and MORPH for each label, and what the rows were made from.
    _ids: tuple[object, ndarray] | None = None

    def predict(self, docs: Any) -> Any:
        return _best_labels(self, docs) or super().predict(docs)

    def set_annotations(self, docs: Any, guesses: Any) -> None:
        if isinstance(docs, Doc) or self.cfg["extend"] or not self.cfg["overwrite"]:
            return super().set_annotations(docs, guesses)
        for doc, guess in zip(docs, guesses):
            if len(doc):
                doc.from_array([POS, MORPH], self._tag_ids(doc.vocab)[guess])

    def _tag_ids(self, vocab: Vocab) -> ndarray:
        """Made anew for new labels, or for the other vocabulary that a sourced component meets."""
        source, known = (vocab, self.labels), self._ids
        if known is None or known[0] != source:
            pos, morph = self.cfg["labels_pos"], self.cfg["labels_morph"]
            ids = [(pos[label], vocab.morphology.add(morph[label])) for label in self.labels]
            known = self._ids = (source, numpy.array(ids, dtype="uint64"))
        return known[1]


def by_doc(rows: ndarray, docs: Sequence[Doc]) -> Iterator[ndarray]:
    start = 0
    for doc in docs:
        yield rows[start : start + len(doc)]
        start += len(doc)


def _best_labels(tagger: Any, docs: Sequence[Doc]) -> list[ndarray] | None:
    """None unless the tagger listens to a tok2vec that has run."""
    tensors = [doc.tensor for doc in docs if len(doc)]
    listens = isinstance(tagger.model.get_ref("tok2vec"), Tok2VecListener)
    if not (listens and tensors and all(tensor.size for tensor in tensors)):
        return None
    output = tagger.model.get_ref("output_layer")
    vectors = numpy.concatenate(tensors)
    best = numpy.empty(len(vectors), dtype="intp")
    for start in range(0, len(vectors), _BLOCK_WORDS):
        scores = vectors[start : start + _BLOCK_WORDS] @ output.get_param("W").T
        scores += output.get_param("b")
        scores.argmax(axis=1, out=best[start : start + _BLOCK_WORDS])
    return list(by_doc(best, docs))

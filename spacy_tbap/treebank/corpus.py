"""Training examples from DocBins. Unlike spaCy's reader, this one keeps their tokens and tags."""

import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy
from spacy.language import Language
from spacy.tokens import Doc
from spacy.training import Example
from spacy.training.augment import make_whitespace_variant
from spacy.util import registry
from spacy.vocab import Vocab

from ..errors import InputError
from ..files import find_files
from .docs import TAG_ATTRS, copy_attrs, read_docs

Paths = str | Path | list[str]
T = TypeVar("T")

# Docs that are shuffled together. More would mix shards better and take more memory.
SHUFFLE_DOCS = 2000
_COUNTED_DOCS = 500  # docs within which a word counts as rare or common


def docbin_files(paths: Paths | None) -> list[list[Path]]:
    """The DocBin files under each path."""
    if not paths:
        raise InputError("No corpus was given. Set --paths.train and --paths.dev.")
    listed = paths if isinstance(paths, list) else [paths]
    return [find_files(Path(path), [".spacy"]) for path in listed]


def all_docs(paths: Paths | None, vocab: Vocab) -> Iterator[Doc]:
    for files in docbin_files(paths):
        for file in files:
            yield from read_docs(file, vocab)


@registry.misc("spacy-tbap.labels.v1")
def read_labels(path: Paths | None) -> list[str]:
    """Every dependency label in a corpus. spaCy looks at only 100 examples of a streamed one."""
    return sorted({token.dep_ for doc in all_docs(path, Vocab()) for token in doc} - {""})


@registry.readers("spacy-tbap.Corpus.v1")
def create_reader(
    path: Paths | None,
    weights: list[float] | None = None,
    shuffle: bool = False,
    split_sentences: bool = False,
    give_tags: bool = True,
    give_boundaries: bool = True,
    whitespace: float = 0.0,
    unknown_words: float = 0.0,
) -> Callable[[Language], Iterable[Example]]:
    """See "spacy-tbap.Corpus.v1" in docs/component.md."""
    return Corpus(
        path,
        weights,
        shuffle,
        split_sentences,
        give_tags,
        give_boundaries,
        whitespace,
        unknown_words,
    )


@dataclass
class Corpus:
    path: Paths | None
    weights: list[float] | None
    shuffle: bool
    split_sentences: bool
    give_tags: bool
    give_boundaries: bool
    whitespace: float
    unknown_words: float

    def __call__(self, nlp: Language) -> Iterator[Example]:
        given = ["NORM", *TAG_ATTRS * self.give_tags, *["SENT_START"] * self.give_boundaries]
        for doc in self._pass(nlp, lambda docs: docs):
            yield Example(copy_attrs(doc, given), doc)

    def prepared(self, nlp: Language, prepare: Callable[[Doc], T]) -> Iterator[T]:
        """One pass that keeps only what `prepare` makes of each doc, and forgets the words."""

        def prepare_file(docs: Iterator[Doc]) -> list[T]:
            with nlp.memory_zone():
                return list(map(prepare, docs))

        return self._pass(nlp, prepare_file)

    def _pass(self, nlp: Language, take: Callable[[Iterator[Doc]], Iterable[T]]) -> Iterator[T]:
        rng = random.Random(random.random())
        items = (item for visit in self._plan(rng) for item in take(self._read(nlp, *visit, rng)))
        return _shuffled(items, rng) if self.shuffle else items

    def _plan(self, rng: random.Random) -> list[tuple[Path, float]]:
        """Files and their shares: each source `weight` times over, spread evenly through a pass."""
        sources = docbin_files(self.path)
        weights = self.weights or [1.0] * len(sources)
        if len(weights) != len(sources):
            raise InputError(f"{len(sources)} corpora need as many weights, not {len(weights)}")
        plan = []
        for files, weight in zip(sources, weights):
            shares = [1.0] * int(weight) + [weight % 1] * bool(weight % 1)
            visits = [(file, share) for share in shares for file in files]
            if self.shuffle:
                rng.shuffle(visits)
            plan += [((i + rng.random()) / len(visits), visit) for i, visit in enumerate(visits)]
        return [visit for _, visit in (sorted(plan) if self.shuffle else plan)]

    def _read(self, nlp: Language, file: Path, share: float, rng: random.Random) -> Iterator[Doc]:
        docs = read_docs(file, nlp.vocab)
        if self.unknown_words:
            docs = _with_unknown_words(docs, self.unknown_words, rng)
        for doc in docs:
            for part in _sentences(doc) if self.split_sentences else [doc]:
                if len(part) and rng.random() < share:
                    has_space = rng.random() < self.whitespace
                    yield _with_whitespace(nlp, part, rng) if has_space else part


def _sentences(doc: Doc) -> list[Doc]:
    attrs = ["ORTH", "SPACY", "NORM", *TAG_ATTRS, "HEAD", "DEP"]
    array = doc.to_array(attrs)
    return [sent.as_doc(array_head=attrs, array=array) for sent in doc.sents]


def _shuffled(docs: Iterable[T], rng: random.Random) -> Iterator[T]:
    buffer: list[T] = []
    for doc in docs:
        buffer.append(doc)
        if len(buffer) == SHUFFLE_DOCS:
            yield buffer.pop(rng.randrange(SHUFFLE_DOCS))
    rng.shuffle(buffer)
    yield from buffer


def _with_whitespace(nlp: Language, doc: Doc, rng: random.Random) -> Doc:
    """Treebanks have no line breaks or double spaces, and real text does."""
    space = rng.choice(["\n", "\n\n", " ", "\t"])
    return make_whitespace_variant(
        nlp, Example(doc, doc), space, rng.randint(0, len(doc))
    ).reference


def _with_unknown_words(docs: Iterator[Doc], rate: float, rng: random.Random) -> Iterator[Doc]:
    """Hide some rare words' NORM. An unseen word hashes to arbitrary rows, and so do these."""
    generator = numpy.random.default_rng(rng.getrandbits(64))
    while block := list(islice(docs, _COUNTED_DOCS)):
        norms = numpy.concatenate([doc.to_array("NORM") for doc in block])
        _, types, counts = numpy.unique(norms, return_inverse=True, return_counts=True)
        hidden = numpy.flatnonzero(generator.random(len(norms)) < rate / counts[types])
        strings = block[0].vocab.strings
        norms[hidden] = [strings.add(f"<{n}>") for n in generator.integers(5000, size=len(hidden))]
        for doc, own in zip(block, numpy.split(norms, numpy.cumsum(list(map(len, block))))):
            yield doc.from_array(["NORM"], own)

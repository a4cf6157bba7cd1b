"""Training examples from DocBins. Unlike spaCy's reader, this one keeps their tokens and tags."""

import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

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

# Docs that are shuffled together. More would mix shards better and take more memory.
SHUFFLE_DOCS = 2000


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
) -> Callable[[Language], Iterable[Example]]:
    """See "spacy-tbap.Corpus.v1" in docs/component.md."""
    return Corpus(path, weights, shuffle, split_sentences, give_tags, give_boundaries, whitespace)


@dataclass
class Corpus:
    path: Paths | None
    weights: list[float] | None
    shuffle: bool
    split_sentences: bool
    give_tags: bool
    give_boundaries: bool
    whitespace: float

    def __call__(self, nlp: Language) -> Iterator[Example]:
        rng = random.Random(random.random())
        given = ["NORM", *TAG_ATTRS * self.give_tags, *["SENT_START"] * self.give_boundaries]
        sources = docbin_files(self.path)
        weights = self.weights or [1.0] * len(sources)
        if len(weights) != len(sources):
            raise InputError(f"{len(sources)} corpora need as many weights, not {len(weights)}")
        docs = self._draw(nlp.vocab, sources, weights, rng)
        for doc in _shuffled(docs, rng) if self.shuffle else docs:
            if rng.random() < self.whitespace:
                doc = _with_whitespace(nlp, doc, rng)
            yield Example(copy_attrs(doc, given), doc)

    def _draw(
        self, vocab: Vocab, sources: list[list[Path]], weights: list[float], rng: random.Random
    ) -> Iterator[Doc]:
        """One pass: each source `weight` times over, all of them spread evenly through it."""
        plan = []
        for files, weight in zip(sources, weights):
            shares = [1.0] * int(weight) + [weight % 1] * bool(weight % 1)
            visits = [(file, share) for share in shares for file in files]
            if self.shuffle:
                rng.shuffle(visits)
            plan += [((i + 0.5) / len(visits), *visit) for i, visit in enumerate(visits)]
        for _, file, share in sorted(plan) if self.shuffle else plan:
            for doc in read_docs(file, vocab):
                parts = _sentences(doc) if self.split_sentences else [doc]
                yield from (part for part in parts if len(part) and rng.random() < share)


def _sentences(doc: Doc) -> list[Doc]:
    attrs = ["ORTH", "SPACY", "NORM", *TAG_ATTRS, "HEAD", "DEP"]
    array = doc.to_array(attrs)
    return [sent.as_doc(array_head=attrs, array=array) for sent in doc.sents]


def _shuffled(docs: Iterable[Doc], rng: random.Random) -> Iterator[Doc]:
    buffer: list[Doc] = []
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

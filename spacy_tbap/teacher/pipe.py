"""The `tbap_parser` pipeline component."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy
from numpy.typing import NDArray
from spacy.errors import Errors
from spacy.language import Language
from spacy.pipeline import TrainablePipe
from spacy.tokens import Doc
from spacy.training import Example, validate_examples, validate_get_examples
from spacy.vocab import Vocab
from thinc.api import Model, Optimizer, set_dropout_rate

from ..errors import InputError
from ..treebank.docs import ROOT, TAG_NAMES, set_trees
from .confidence import UNCALIBRATED, fit_scaling, probability
from .model import MISSING, Arcs, Batch
from .sentences import SentenceSpan, find_sentences


@dataclass
class Parses:
    sentences: list[list[SentenceSpan]]  # for each doc
    arcs: Arcs | None  # None where the docs hold no word


class BiaffineParser(TrainablePipe):
    """A graph-based dependency parser. docs/component.md is its reference."""

    def __init__(
        self, vocab: Vocab, model: Model, name: str = "tbap_parser", *, scorer: Callable | None
    ) -> None:
        self.vocab = vocab
        self.model = model
        self.name = name
        self.scorer = scorer
        self.cfg: dict[str, Any] = {
            "labels": [],
            "output_labels": None,
            "head_scaling": UNCALIBRATED,
            "label_scaling": UNCALIBRATED,
        }

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.cfg["labels"])

    @property
    def label_data(self) -> tuple[str, ...]:
        return self.labels

    def add_label(self, label: str) -> int:
        if label in self.labels:
            return 0
        self._allow_extra_label()
        self.cfg["labels"].append(label)
        self.vocab.strings.add(label)
        return 1

    def initialize(
        self,
        get_examples: Callable[[], Iterable[Example]],
        *,
        nlp: Language | None = None,
        labels: list[str] | None = None,
        output_labels: list[str] | None = None,
    ) -> None:
        validate_get_examples(get_examples, "BiaffineParser.initialize")
        if labels is None:
            labels = [t.dep_ for eg in get_examples() for t in eg.reference if t.head.i != t.i]
        for label in [ROOT, *sorted(set(labels) - {"", "root"})]:
            self.add_label(label)
        if len(self.labels) == 1:
            self.add_label("dep")
        self.cfg["output_labels"] = output_labels
        self.model.set_dim("nO", len(self.labels))
        sample = (example.predicted for example in get_examples() if len(example.predicted))
        self.model.initialize(X=list(islice(sample, 10)))

    def predict(self, docs: Iterable[Doc]) -> Parses:
        docs = list(docs)
        sentences = [find_sentences(doc) for doc in docs]
        batch = _make_batch(docs, sentences)
        if not batch.lengths:
            return Parses(sentences, None)
        self._require_inputs(docs)
        batch.label_map = self._label_map()
        return Parses(sentences, self.model.predict(batch))

    def _require_inputs(self, docs: list[Doc]) -> None:
        """Without these the model would run on zeros and return nonsense."""
        if not self.labels:
            raise ValueError(Errors.E109.format(name=self.name))
        docs = [doc for doc in docs if len(doc)]
        listens = any(node.name == "transformer-listener" for node in self.model.walk())
        if listens and any(doc._.trf_data is None for doc in docs):
            raise InputError(f"'{self.name}' needs the 'transformer' component to run before it.")
        attrs = [TAG_NAMES[tag] for tag in self.model.attrs["tags"]]
        if attrs and not any(doc.has_annotation(attr) for doc in docs for attr in attrs):
            raise InputError(f"'{self.name}' reads {', '.join(attrs)}: run a tagger before it.")

    def _label_map(self) -> NDArray:
        """Labels outside `output_labels` count for their base label, or for nothing."""
        allowed = set(self.cfg["output_labels"] or self.labels) - {ROOT}
        index = {label: i for i, label in enumerate(self.labels) if label in allowed}
        return numpy.array(
            [index.get(label, index.get(label.split(":")[0], MISSING)) for label in self.labels]
        )

    def set_annotations(self, docs: Iterable[Doc], parses: Parses) -> None:
        arcs = parses.arcs
        if arcs is not None:
            names = numpy.array(self.labels, dtype=object)[arcs.labels]
            confidences = probability(arcs.head_log_odds, self.cfg["head_scaling"])
            confidences *= probability(arcs.label_log_odds, self.cfg["label_scaling"])
        done = 0
        for doc, sentences in zip(docs, parses.sentences):
            heads = numpy.arange(len(doc))
            labels = numpy.full(len(doc), "dep", dtype=object)
            for sentence in sentences:
                words = sentence.words
                heads[sentence.start : sentence.end] = _whitespace_heads(sentence)
                if arcs is not None and len(words):
                    own = slice(done, done + len(words))
                    done += len(words)
                    heads[words], labels[words] = words[arcs.heads[own]], names[own]
                    for i, confidence in zip(words.tolist(), confidences[own].tolist()):
                        doc[i]._.dep_confidence = confidence
            labels[heads == numpy.arange(len(doc))] = ROOT
            set_trees(doc, heads.tolist(), labels.tolist(), (s.start for s in sentences))

    def update(
        self,
        examples: Iterable[Example],
        *,
        drop: float = 0.0,
        sgd: Optimizer | None = None,
        losses: dict[str, float] | None = None,
    ) -> dict[str, float]:
        losses = {} if losses is None else losses
        losses.setdefault(self.name, 0.0)
        examples = list(examples)
        validate_examples(examples, "BiaffineParser.update")
        docs = [example.predicted for example in examples]
        if not any(len(doc) for doc in docs):
            return losses
        sentences = [_training_sentences(example) for example in examples]
        batch = _make_batch(docs, sentences)
        batch.heads, batch.labels = self._gold_arcs(examples, sentences)
        set_dropout_rate(self.model, drop)
        # Even with no arc to learn: a shared encoder waits for its last listener's gradient.
        loss, backprop = self.model.begin_update(batch)
        backprop(1.0)
        if sgd not in (None, False):
            self.finish_update(sgd)
        losses[self.name] += loss
        return losses

    def _gold_arcs(
        self, examples: Sequence[Example], sentences: list[list[SentenceSpan]]
    ) -> tuple[NDArray, NDArray]:
        label_ids = {label: i for i, label in enumerate(self.labels)}
        arcs = []
        for example, own_sentences in zip(examples, sentences):
            gold = list(_aligned_arcs(example))
            for sentence in own_sentences:
                place: dict[Any, int] = {i: n for n, i in enumerate(sentence.words.tolist())}
                for i in place:
                    head, label = gold[i]
                    label_id = MISSING if head == i else label_ids.get(label, MISSING)
                    arcs.append((place.get(head, MISSING), label_id))
        heads, labels = numpy.array(arcs, dtype="int64").reshape(-1, 2).T
        return heads, labels

    def calibrate(self, examples: Iterable[Example], *, nlp: Language) -> None:
        """Fit `dep_confidence` to how often the parser is right on these held-out examples."""
        examples = list(examples)
        docs: Iterable[Doc] = (example.predicted.copy() for example in examples)
        for _, component in nlp.pipeline[: nlp.pipe_names.index(self.name)]:
            pipe = getattr(component, "pipe", None)
            docs = pipe(docs, batch_size=nlp.batch_size) if pipe else map(component, docs)
        rows = []
        for start in range(0, len(examples), nlp.batch_size):
            parses = self.predict(islice(docs, nlp.batch_size))
            if (arcs := parses.arcs) is not None:
                heads, labels = self._gold_arcs(examples[start:], parses.sentences)
                row = [arcs.head_log_odds, arcs.label_log_odds, arcs.heads == heads]
                row += [arcs.labels == labels, labels != MISSING]
                rows.append(numpy.stack(row)[:, heads != MISSING])
        if rows:
            head_odds, label_odds, head_right, label_right, has_label = numpy.hstack(rows)
            self.cfg["head_scaling"] = fit_scaling(head_odds, head_right == 1)
            counts = (head_right == 1) & (has_label == 1)
            self.cfg["label_scaling"] = fit_scaling(label_odds[counts], label_right[counts] == 1)


def _make_batch(docs: list[Doc], sentences: list[list[SentenceSpan]]) -> Batch:
    offsets = numpy.cumsum([0, *map(len, docs)])
    rows = [offset + s.words for offset, own in zip(offsets, sentences) for s in own]
    flat = numpy.concatenate([numpy.zeros(0, dtype="int64"), *rows])
    return Batch(docs, flat, [len(row) for row in rows if len(row)])


def _whitespace_heads(sentence: SentenceSpan) -> NDArray | int:
    """Whitespace hangs from the word before it or, at the start, from the first word."""
    if not len(sentence.words):
        return sentence.start
    before = numpy.searchsorted(sentence.words, numpy.arange(sentence.start, sentence.end)) - 1
    return sentence.words[before.clip(min=0)]


def _training_sentences(example: Example) -> list[SentenceSpan]:
    """The gold sentences, unless the doc comes with its own or the gold parse has gaps."""
    doc = example.predicted
    if len(doc) < 2 or doc.has_annotation("SENT_START"):
        return find_sentences(doc)
    if not example.reference.has_annotation("DEP", require_complete=True):
        return find_sentences(doc)
    marked = doc.copy()
    for token, is_start in zip(marked, example.get_aligned_sent_starts()):
        token.is_sent_start = is_start
    return find_sentences(marked)


def _aligned_arcs(example: Example) -> Iterator[tuple[int | None, str]]:
    """Each token's gold head and label, where both ends match a gold token one to one."""
    gold = example.reference
    if [t.orth for t in example.predicted] == [t.orth for t in gold]:
        match = {i: i for i in range(len(gold))}
    else:
        x2y, y2x = example.alignment.x2y, example.alignment.y2x
        pairs = ((i, int(x2y[i][0])) for i in numpy.flatnonzero(x2y.lengths == 1).tolist())
        match = {i: j for i, j in pairs if y2x.lengths[j] == 1}
    inverse = {j: i for i, j in match.items()}
    for i in range(len(example.predicted)):
        if i in match and gold[match[i]].has_head():
            yield inverse.get(gold[match[i]].head.i), gold[match[i]].dep_
        else:
            yield None, ""

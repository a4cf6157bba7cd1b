"""spaCy's parser, with its network in NumPy and many sentences stepping through it together."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import accumulate, pairwise
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy
from numpy import ndarray
from spacy.attrs import SENT_START
from spacy.ml.parser_model import ParserStepModel
from spacy.pipeline import DependencyParser
from spacy.pipeline._parser_internals.stateclass import StateClass
from spacy.tokens import Doc
from spacy.util import minibatch
from spacy.vocab import Vocab

from .fast_encoder import CachingEncoder, Derived, Node, is_known_encoder
from .fast_trees import write_trees

_GROUP_WORDS = 2000  # parsed together; more would push their table out of the processor's cache
_KEPT_LENGTH = 100  # the longest stand-in that is kept
_NEVER = -1e30  # the score of a move that training never saw
_NO_WORDS = Vocab()


def is_known_parser(config: Mapping[str, Any]) -> bool:
    model = config.get("model", {})
    return (
        config["factory"] == "parser"
        and not config.get("learn_tokens")
        and model["@architectures"] == "spacy.TransitionBasedParser.v2"
        and model["use_upper"] is True
        and model["maxout_pieces"] != 1
        and is_known_encoder(model["tok2vec"])
    )


class Head:
    """From token vectors to the scores of moves."""

    def __init__(self, model: Node) -> None:
        tok2vec, lower, upper = model.layers
        linear = tok2vec.layers[-1]
        self.layers = linear, lower, upper
        self.slots, self.hidden, self.pieces, _ = lower.get_param("W").shape
        # Rows run over the state's slots, then the pieces, then the hidden units.
        self.lower = lower.get_param("W").transpose(0, 2, 1, 3).reshape(-1, lower.get_dim("nI"))
        bias = numpy.zeros((self.slots, self.pieces, self.hidden), dtype="f")
        bias[0] = lower.get_param("b").T
        self.padding = (lower.get_param("pad")[0].transpose(0, 2, 1) + bias).ravel()
        # Two linear layers in a row are one. Its last input is always one.
        self.linear = numpy.column_stack([linear.get_param("W"), linear.get_param("b")])
        self.joined = self.lower @ self.linear
        self.joined[:, -1] += bias.ravel()
        self.upper, self.upper_bias = upper.get_param("W").T.copy(), upper.get_param("b").copy()
        self.upper_bias[list(model.attrs["unseen_classes"])] = _NEVER
        self._ones = numpy.ones(self.slots, dtype="f")
        self._offsets = numpy.arange(self.slots, dtype="int32") + self.slots
        self._step_model = SimpleNamespace(state2vec=SimpleNamespace(nF=self.slots))

    def table(self, vectors: ndarray) -> ndarray:
        """What each word adds to the hidden layer in each slot. Empty slots come first."""
        table = numpy.empty((len(vectors) + 1, len(self.joined)), dtype="f")
        table[0] = self.padding
        numpy.matmul(with_ones(vectors), self.joined.T, out=table[1:])
        return table.reshape(-1, self.pieces * self.hidden)

    def rows(self, states: list[StateClass]) -> ndarray:
        """(states, slots): the table's rows for the words that each state looks at."""
        rows = ParserStepModel.get_token_ids(self._step_model, states)
        rows *= self.slots
        rows += self._offsets
        return rows

    def candidates(self, table: ndarray, rows: ndarray) -> ndarray:
        """(states, pieces, hidden). A product with ones adds up faster than Thinc's gather_add."""
        parts = table.take(rows.T, 0).reshape(self.slots, -1)
        return self._ones.dot(parts).reshape(-1, self.pieces, self.hidden)

    def scores(self, hidden: ndarray) -> ndarray:
        scores = hidden @ self.upper
        scores += self.upper_bias
        return scores

    def lone_scorer(self, table: ndarray) -> Callable[[list[StateClass]], ndarray]:
        """The three steps above for one state, where a call to NumPy costs more than its work."""
        token_ids, step_model = ParserStepModel.get_token_ids, self._step_model
        strides, offsets = numpy.full_like(self._offsets, self.slots), self._offsets
        ones, sums = self._ones, numpy.empty(table.shape[1], dtype="f")
        first, second, *others = sums.reshape(self.pieces, self.hidden)
        hidden, upper = numpy.ones((1, self.hidden + 1), dtype="f"), self._upper_with_bias
        best = hidden[0, :-1]

        def score(states: list[StateClass]) -> ndarray:
            rows = token_ids(step_model, states)[0] * strides + offsets
            ones.dot(table.take(rows, 0), sums)
            numpy.maximum(first, second, out=best)
            for piece in others:
                numpy.maximum(best, piece, out=best)
            return hidden.dot(upper)

        return score

    @cached_property
    def _upper_with_bias(self) -> ndarray:
        return numpy.vstack([self.upper, self.upper_bias])


def with_ones(vectors: ndarray) -> ndarray:
    extended = numpy.ones((len(vectors), vectors.shape[1] + 1), dtype="f")
    extended[:, :-1] = vectors
    return extended


def best_piece(candidates: ndarray) -> ndarray:
    best = numpy.maximum(candidates[:, 0], candidates[:, 1])
    for piece in range(2, candidates.shape[1]):
        numpy.maximum(best, candidates[:, piece], out=best)
    return best


class Segment(NamedTuple):
    """Words that one state parses. A state reads nothing from its doc but the boundaries."""

    start: int
    length: int
    is_followed: bool  # its last word is the next sentence's first
    boundaries: Doc


def segments(flags: ndarray, offset: int) -> Iterator[Segment]:
    """A doc's sentences if all its SENT_START flags are set, or else the whole of it.

    spaCy empties the stack between sentences, and looks only one word ahead. So a sentence and
    the word after it give the same moves as they would inside their doc.
    """
    if not flags[1:].all():
        yield Segment(offset, len(flags), False, stand_in(flags))
        return
    starts = (numpy.flatnonzero(flags[1:] == 1) + 1).tolist()
    for start, end in pairwise([0, *starts, len(flags)]):
        make = _sentence if end - start <= _KEPT_LENGTH else _sentence.__wrapped__
        boundaries = make(end - start, end < len(flags))
        yield Segment(offset + start, len(boundaries), end < len(flags), boundaries)


def stand_in(flags: ndarray) -> Doc:
    doc = Doc(_NO_WORDS, words=["_"] * len(flags))
    return doc.from_array([SENT_START], flags.astype("uint64"))


@lru_cache(maxsize=2 * _KEPT_LENGTH)
def _sentence(length: int, is_followed: bool) -> Doc:
    return stand_in(numpy.array([1] + [-1] * (length - 1) + [1] * is_followed))


def _build(model: Node) -> tuple[CachingEncoder, Head]:
    return CachingEncoder(model.get_ref("tok2vec")), Head(model)


class FastParser(DependencyParser):
    """Training, saving, `predict` and `set_annotations` remain spaCy's."""

    @cached_property
    def network(self) -> Derived[tuple[CachingEncoder, Head]]:
        return Derived(_build)

    def __call__(self, doc: Doc) -> Doc:
        return next(self.pipe([doc]), doc)

    def pipe(self, docs: Iterable[Doc], *, batch_size: int = 256) -> Iterator[Doc]:
        for batch in minibatch(docs, size=batch_size):
            try:
                self._parse([doc for doc in batch if len(doc)])
            except Exception as error:
                self.get_error_handler()(self.name, self, batch, error)
            else:
                yield from batch

    def _parse(self, docs: Sequence[Doc]) -> None:
        if not docs:
            return
        encoder, head = self.network.get(self.model)
        vectors = encoder(docs)
        parts: list[Segment] = []
        offset = 0
        for doc in docs:
            parts += segments(doc.to_array(SENT_START).view("int64"), offset)
            offset += len(doc)
        heads, labels = [0] * len(vectors), [self.vocab.strings["ROOT"]] * len(vectors)
        for group in _groups(parts):
            spans = [(part.start, part.start + part.length) for part in group]
            offsets = accumulate((part.length for part in group), initial=0)
            states = list(map(StateClass, (part.boundaries for part in group), offsets))
            self._run(states, head, head.table(numpy.concatenate([vectors[a:b] for a, b in spans])))
            for state, part in zip(states, group):
                start = part.start
                for arc in state.arcs:
                    child = arc["child"]
                    heads[start + child], labels[start + child] = arc["head"] - child, arc["label"]
        write_trees(docs, heads, labels, self.vocab.strings)

    def _run(self, states: list[StateClass], head: Head, table: ndarray) -> None:
        while len(states) > 1:
            hidden = best_piece(head.candidates(table, head.rows(states)))
            states = self.transition_states(states, head.scores(hidden))
        score_alone = head.lone_scorer(table)
        while states:
            states = self.transition_states(states, score_alone(states))


def _groups(parts: list[Segment]) -> Iterator[list[Segment]]:
    """Segments of like length, which finish in about as many steps."""
    group: list[Segment] = []
    words = 0
    for part in sorted(parts, key=lambda part: part.length):
        group.append(part)
        if (words := words + part.length) >= _GROUP_WORDS:
            yield group
            group, words = [], 0
    if group:
        yield group

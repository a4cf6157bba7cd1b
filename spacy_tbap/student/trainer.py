"""Training spaCy's parser with spaCy's oracle and loss, on the fast runtime's network."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy
from numpy import ndarray
from spacy.attrs import SENT_START
from spacy.language import Language
from spacy.pipeline._parser_internals.stateclass import StateClass
from spacy.tokens import Doc
from thinc.api import Optimizer

from ..treebank.corpus import Corpus
from .gold import SegmentGold, projective_arcs
from .gradients import Dropout, RowGradients, backward_head, encode
from .runtime.fast_encoder import OPS, Encoder, Node
from .runtime.fast_parser import Head, best_piece, is_known_parser, segments, stand_in


@dataclass(slots=True)
class Lesson:
    """All that training needs of a doc. It holds no words, so the vocabulary doesn't grow."""

    features: ndarray
    golds: list[SegmentGold]

    def __len__(self) -> int:
        return len(self.features)


def can_train(nlp: Language, corpus: object, settings: dict[str, Any]) -> bool:
    """Whether this is a lone parser on the CPU, with no setting that only spaCy's loop knows."""
    if len(nlp.pipe_names) != 1 or not isinstance(corpus, Corpus) or not corpus.give_tags:
        return False
    name, parser = nlp.pipeline[0]
    optimizer = settings["optimizer"]
    return (
        is_known_parser(nlp.get_pipe_config(name))
        and parser.model.ops.device_type == "cpu"  # type: ignore[attr-defined]
        and not (settings["frozen_components"] or optimizer.use_radam)
        and optimizer.averages is None
    )


class ParserTrainer:
    def __init__(self, nlp: Language, corpus: Corpus) -> None:
        parser: Any = nlp.pipeline[0][1]
        self.parser = parser
        self.corpus = corpus
        self.labels = {label for own in self.parser.moves.labels.values() for label in own}
        self.features = Encoder(self.parser.tok2vec).features

    def lessons(self, nlp: Language) -> Iterator[Lesson]:
        return self.corpus.prepared(nlp, self.prepare)

    def prepare(self, doc: Doc) -> Lesson:
        arcs = projective_arcs(doc)
        flags = doc.to_array(SENT_START).view("int64")
        given = flags if self.corpus.give_boundaries else numpy.zeros_like(flags)
        starts = None if given[1:].all() else stand_in(flags)
        golds = [SegmentGold(part, arcs, self.labels, starts) for part in segments(given, 0)]
        return Lesson(self.features(doc), golds)

    def update(
        self, batch: list[Lesson], dropout: float, optimizer: Optimizer, losses: dict[str, float]
    ) -> None:
        for table, rows, gradient in self.backpropagate(batch, Dropout(dropout), losses):
            _update_rows(table, rows, gradient, optimizer)
        self.parser.finish_update(optimizer)

    def backpropagate(
        self, batch: list[Lesson], dropout: Dropout, losses: dict[str, float]
    ) -> RowGradients:
        """Follow the parser's own choices through the batch, and learn from the oracle's."""
        parser = self.parser
        encoder, head = Encoder(parser.tok2vec), Head(parser.model)
        vectors, backward_encoder = encode(encoder, [own.features for own in batch], dropout)
        table = head.table(vectors)
        golds = {}
        offset = 0
        for lesson in batch:
            for gold in lesson.golds:
                state = StateClass(gold.x, offset + gold.start)
                golds[state] = parser.moves.init_gold(state, gold)
            offset += len(lesson)
        states, steps = list(golds), []
        while states:
            rows = head.rows(states)
            candidates = head.candidates(table, rows)
            hidden = best_piece(candidates)
            gates = candidates == hidden[:, None]
            if isinstance(mask := dropout(hidden), ndarray):
                gates = gates * mask[:, None]
            scores = head.scores(hidden)
            d_scores = parser.get_batch_loss(states, [golds[own] for own in states], scores, None)
            steps.append((rows, hidden, gates, d_scores))
            states = parser.transition_states(states, scores)
        rows, hidden, gates, d_scores = map(numpy.concatenate, zip(*steps))
        losses[parser.name] = losses.get(parser.name, 0.0) + float(numpy.square(d_scores).sum())
        return backward_encoder(backward_head(head, vectors, rows, hidden, gates, d_scores))


def _update_rows(table: Node, rows: ndarray, gradient: ndarray, optimizer: Optimizer) -> None:
    """Adam without momentum, on the rows that a batch used. Thinc's would visit them all."""
    weights, key = table.get_param("E"), (table.id, "E")
    if key not in optimizer.mom2:
        optimizer.mom2[key] = OPS.alloc1f(weights.size)
    mean_squares: Any = optimizer.mom2[key].reshape(weights.shape)
    if optimizer.grad_clip:
        gradient = OPS.clip_gradient(gradient, optimizer.grad_clip)
    mean_squares[rows] = own = optimizer.b2 * mean_squares[rows] + (1 - optimizer.b2) * gradient**2
    weights[rows] -= optimizer.learn_rate * gradient / (numpy.sqrt(own) + optimizer.eps)

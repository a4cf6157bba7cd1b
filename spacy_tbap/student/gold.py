"""Trees as the parser's oracle takes them: projective, and with labels that it has moves for."""

from collections.abc import Container

import numpy
from spacy.attrs import DEP, HEAD
from spacy.pipeline._parser_internals.nonproj import decompose, projectivize
from spacy.tokens import Doc
from spacy.training import Example

from .runtime.fast_parser import Segment, stand_in

Arcs = tuple[list[int | None], list[str | None]]

_NO_BOUNDARIES = stand_in(numpy.zeros(2))


def projective_arcs(doc: Doc) -> Arcs:
    """Crossing arcs are lifted and labelled `own||head's`. Missing ones are None."""
    offsets, ids = doc.to_array([HEAD, DEP]).T
    names = {key: doc.vocab.strings[key] for key in set(ids.tolist())}
    given = [names[key] for key in ids.tolist()]
    heads, labels = projectivize((offsets.view("int64") + numpy.arange(len(doc))).tolist(), given)
    return (
        [head if own else None for head, own in zip(heads, given)],
        [label if own else None for label, own in zip(labels, given)],
    )


class SegmentGold(Example):
    """An example that is aligned already. spaCy's own alignment costs more than the network."""

    def __init__(self, segment: Segment, arcs: Arcs, known: Container[str], starts: Doc | None):
        """`starts` has the boundaries to learn, where the segment doesn't give them."""
        super().__init__(segment.boundaries, starts or _NO_BOUNDARIES)
        self.start = segment.start
        own = slice(segment.start, segment.start + segment.length)
        inside = range(own.start, own.stop)
        self.heads = [None if h is None or h not in inside else h - own.start for h in arcs[0][own]]
        self.labels = [label and _nearest_known(label, known) for label in arcs[1][own]]
        if segment.is_followed:
            self.heads[-1] = None

    def get_aligned_parse(self, projectivize: bool = True) -> Arcs:
        return self.heads, self.labels


def _nearest_known(label: str, known: Container[str]) -> str:
    if label in known:
        return label
    plain = decompose(label)[0]
    return plain if plain in known else "dep"

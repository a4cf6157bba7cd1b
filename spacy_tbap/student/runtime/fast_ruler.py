"""The rules that ready a doc for the student, applied to whole docs and not token by token."""

from typing import Any

import numpy
from spacy.attrs import DEP, HEAD, SENT_START
from spacy.pipeline import AttributeRuler
from spacy.tokens import Doc

from .fast_trees import NO_START

CLEAR_ARCS: dict[str, Any] = {"patterns": [[{}]], "attrs": {"HEAD": 0, "DEP": ""}, "index": 0}
CLOSE_BOUNDARIES: dict[str, Any] = {
    "patterns": [[{"IS_SENT_START": False}]],
    "attrs": {"SENT_START": NO_START},
    "index": 0,
}


class FastRuler(AttributeRuler):
    def __call__(self, doc: Doc) -> Doc:
        rules = self.patterns
        if not len(doc) or any(rule not in (CLEAR_ARCS, CLOSE_BOUNDARIES) for rule in rules):
            return super().__call__(doc)
        if CLEAR_ARCS in rules:
            doc.from_array([HEAD, DEP], numpy.zeros((len(doc), 2), dtype="uint64"))
        if CLOSE_BOUNDARIES in rules:
            flags = doc.to_array(SENT_START)
            flags[flags == 0] = NO_START
            doc.from_array([SENT_START], flags)
        return doc

"""Writing the parser's arcs into docs, as trees that users can rely on."""

from collections.abc import Sequence

import numpy
from numpy import ndarray
from spacy.attrs import DEP, HEAD, IS_SPACE, SENT_START
from spacy.pipeline._parser_internals.nonproj import deprojectivize, is_decorated
from spacy.strings import StringStore
from spacy.tokens import Doc, Token

NO_START = 2**64 - 1  # -1, as the unsigned number that spaCy's arrays and rules take


def write_trees(
    docs: Sequence[Doc], heads: list[int], labels: list[int], strings: StringStore
) -> None:
    """Replace every arc of the docs. Heads are relative, and both lists run through all docs."""
    lifted = {label for label in set(labels) if is_decorated(strings[label])}
    arcs = numpy.empty((len(heads), 2), dtype="uint64")
    arcs.view("int64")[:, 0], arcs[:, 1] = heads, labels
    end = 0
    for doc in docs:
        start, end = end, end + len(doc)
        flags, is_space = doc.to_array([SENT_START, IS_SPACE]).T
        doc.from_array([HEAD, DEP], arcs[start:end])
        space_roots = [i for i in is_space.nonzero()[0].tolist() if not heads[start + i]]
        if not space_roots and lifted.isdisjoint(labels[start:end]):
            continue
        starts = doc.to_array(SENT_START)
        deprojectivize(doc)
        if space_roots:
            starts[_demote(doc, space_roots, flags == 1)] = NO_START
        # spaCy derives boundaries from arcs, and crossing ones can mislead it.
        doc.from_array([SENT_START], starts)


def _demote(doc: Doc, roots: list[int], is_given_start: ndarray) -> list[int]:
    """Whitespace stays a root only where a given sentence, or the doc, holds nothing else.

    Returns the words that no longer start a sentence.
    """
    arcs = doc.to_array([HEAD, DEP])
    heads = arcs[:, 0].view("int64") + numpy.arange(len(doc))
    joined: list[int] = []
    for root in roots:
        left, right = doc[root].left_edge.i, doc[root].right_edge.i + 1
        if words := [token for token in doc[root].subtree if not token.is_space]:
            new = max(words, key=_reach).i
            heads[left:right][heads[left:right] == root] = new
            heads[new], arcs[new, 1] = new, doc.vocab.strings["ROOT"]
        elif left not in (0, *joined[-1:]) and not is_given_start[left]:
            heads[root] = left - 1
            joined.append(left)
        elif right < len(doc) and not is_given_start[right]:
            heads[root] = right
            joined.append(right)
        else:
            continue
        arcs[root, 1] = doc.vocab.strings.add("dep")
    arcs[:, 0] = (heads - numpy.arange(len(doc))).astype("uint64")
    doc.from_array([HEAD, DEP], arcs)
    return joined


def _reach(token: Token) -> int:
    return token.right_edge.i - token.left_edge.i

"""The parser's moves, counted before training.

Left to itself, spaCy reads only 100 examples of a streamed corpus and turns other labels to `dep`.
"""

from collections import Counter

from spacy.pipeline._parser_internals.arc_eager import MOVE_NAMES, ArcEager
from spacy.pipeline._parser_internals.nonproj import decompose, is_decorated
from spacy.util import registry
from spacy.vocab import Vocab

from ..treebank.corpus import Paths, docbin_files
from ..treebank.docs import read_docs
from .gold import projective_arcs

# Each move slows every step, so a kind of crossing arc must also be this common to get one.
_WORDS_PER_CROSSING_ARC = 20_000


@registry.misc("spacy-tbap.parser_moves.v1")
def read_moves(path: Paths | None, min_non_projective: int = 10) -> dict[int, dict[str, int]]:
    """A move for every label, however rare, and for the commoner non-projective arcs."""
    counts: Counter[tuple[str, str]] = Counter()
    for file in (file for files in docbin_files(path) for file in files):
        for doc in read_docs(file, Vocab()):
            for child, (head, label) in enumerate(zip(*projective_arcs(doc))):
                if label and head is not None and head != child:
                    counts["L" if head > child else "R", label] += 1
    least = max(min_non_projective, counts.total() / _WORDS_PER_CROSSING_ARC)
    moves = ArcEager.get_actions()
    for (move, label), count in counts.items():
        kept = decompose(label)[0] if is_decorated(label) and count < least else label
        moves[MOVE_NAMES.index(move)][kept] += count
    return {action: dict(labels) for action, labels in moves.items()}

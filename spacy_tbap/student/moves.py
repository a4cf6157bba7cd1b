"""The parser's moves, counted before training.

Left to itself, spaCy reads only 100 examples of a streamed corpus and turns other labels to `dep`.
"""

from itertools import islice

from spacy.pipeline._parser_internals.arc_eager import ArcEager
from spacy.pipeline._parser_internals.nonproj import is_decorated
from spacy.training import Example
from spacy.util import registry
from spacy.vocab import Vocab

from ..treebank.corpus import Paths, all_docs

_DOCS_PER_CORPUS = 5000  # 50,000 sentences: any treebank whole, and enough of a synthetic corpus


@registry.misc("spacy-tbap.parser_moves.v1")
def read_moves(path: Paths | None, min_non_projective: int = 10) -> dict[int, dict[str, int]]:
    """A move for every label, however rare, and for the commoner non-projective arcs."""
    corpora = path if isinstance(path, list) else [path]
    docs = (doc for own in corpora for doc in islice(all_docs(own, Vocab()), _DOCS_PER_CORPUS))
    counts = ArcEager.get_actions(examples=(Example(doc, doc) for doc in docs))
    # A missing arc reads as a root with no label, which spaCy would count as a sentence break.
    return {
        action: {
            label: count
            for label, count in labels.items()
            if (count >= min_non_projective or not is_decorated(label))
            and (label or "ROOT" not in labels)
        }
        for action, labels in counts.items()
    }

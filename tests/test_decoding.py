from itertools import product

import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from spacy_tbap.teacher.decoding import best_tree


def is_tree(heads):
    roots = [word for word, head in enumerate(heads) if word == head]
    tops = numpy.array(heads)
    for _ in range(len(heads).bit_length()):
        tops = tops[tops]
    return len(roots) == 1 and set(tops) == set(roots)


def total(scores, heads):
    return scores[range(len(heads)), heads].sum()


@settings(max_examples=300)
@given(
    st.integers(1, 5).flatmap(
        lambda n: arrays("float32", (n, n), elements=st.integers(-9, 9), fill=st.nothing())
    )
)
def test_decoder_matches_brute_force(scores):
    size = len(scores)
    trees = filter(is_tree, map(list, product(range(size), repeat=size)))
    heads = best_tree(scores).tolist()
    assert is_tree(heads)
    assert total(scores, heads) == max(total(scores, tree) for tree in trees)


@pytest.mark.parametrize("root_bonus", [-100, 0, 100])
def test_long_sentence_gets_one_root(root_bonus):
    scores = numpy.random.default_rng(0).normal(size=(1500, 1500)) + root_bonus * numpy.eye(1500)
    assert is_tree(best_tree(scores).tolist())

"""What the report says about two parses of one test set."""

from dataclasses import replace

import pytest

from spacy_tbap.evaluation import comparison
from spacy_tbap.evaluation.pictures import tree_svg
from spacy_tbap.evaluation.scoring import official_scores

from .helpers import sample, sentences_of


def as_parsed(sentences, wrong_label=None):
    return [
        replace(
            sentence.with_words(
                replace(word, label="dep") if word.label == wrong_label else word
                for word in sentence.words
            ),
            starts_paragraph=number % 10 == 0,
        )
        for number, sentence in enumerate(sentences)
    ]


def test_interval_surrounds_the_official_score_and_errors_are_placed():
    gold = sample("test.conllu")
    perfect, flawed = as_parsed(gold), as_parsed(gold, wrong_label="obj")
    assert comparison.interval(comparison.resampled_las(gold, perfect)) == (100, 100)
    low, high = comparison.interval(comparison.resampled_las(gold, flawed))
    las = official_scores(gold, flawed)["LAS"]
    assert las - 3 < low < las < high < 100
    recalls = comparison.recall_by(comparison.by_label, gold, flawed)
    assert [label for label, (_, recall) in recalls.items() if recall < 100] == ["obj"]
    counts, shares = zip(*comparison.recall_by(comparison.by_length, gold, flawed).values())
    assert sum(n * s for n, s in zip(counts, shares)) / sum(counts) == pytest.approx(las, abs=0.01)
    errors = [[n for _, n in own] for _, own in comparison.disagreements(gold, perfect, flawed)]
    assert [sum(own) for own in zip(*errors)] == [0, recalls["obj"][0]]


def test_words_and_labels_stay_text_in_a_tree():
    (sentence,) = sentences_of("1 <script> 0 root", "2 a&b 1 dep")
    sentence.words[1].label = "<img>"
    svg = tree_svg(sentence)
    assert "&lt;script&gt;" in svg and "&lt;img&gt;" in svg and "a&amp;b" in svg

"""Tokenizer rules fitted to a treebank."""

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st

from spacy_tbap.treebank.sentence import Sentence, Token, Word
from spacy_tbap.treebank.tokenizer import fit_tokenizer


def treebank(*texts):
    """A bar marks a cut without a space."""
    return [
        Sentence(
            [
                Token(form, [Word(form)], space_after=i == chunk.count("|"))
                for chunk in text.split()
                for i, form in enumerate(chunk.split("|"))
            ]
        )
        for text in texts
    ]


def cut(nlp, text):
    return "".join(token.text + (token.whitespace_ or "|") for token in nlp(text)).rstrip("|")


@pytest.fixture(scope="module")
def fitted():
    texts = [f"Call 555-010{n} now|!! Then e-mail me at Ft. Lee|." for n in range(4)]
    return fit_tokenizer("en", treebank(*texts, *["A well|-|known ill|-|fated do|n't|."] * 4))


def test_rules_generalize_and_survive_saving(fitted, tmp_path):
    expected = "Dial 12-34 or e-mail Ft. Knox|?!? A long|-|lost wo|n't|."
    text = expected.replace("|", "")
    fitted.to_disk(tmp_path)
    assert cut(fitted, text) == cut(spacy.load(tmp_path), text) == expected
    assert cut(spacy.blank("en"), text) != expected


def test_numbers_and_rare_strings_become_no_exceptions():
    rules = fit_tokenizer("en", treebank(*["pin 12,ab-34"] * 9, "mr-secret")).tokenizer.rules
    assert set(rules) == set(spacy.blank("en").tokenizer.rules)


def test_splitting_that_the_treebank_wants_is_learnt():
    nlp = fit_tokenizer("de", treebank("Der SPD|-|Chef", "Die EU|-|Staaten", "Ein US|-|Konzern"))
    assert cut(nlp, "Die Asien-Reise") == "Die Asien|-|Reise"


@given(st.text("ab1 -.!'/²\n"))
def test_no_text_is_lost(fitted, text):
    assert fitted(text).text == text

"""Whatever the text, the teacher gives one tree to a sentence."""

import numpy
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from spacy.tokens import Doc

from spacy_tbap.errors import InputError
from spacy_tbap.teacher.precision import Int8Linear, inference_format
from spacy_tbap.teacher.sentences import MAX_GUESSED_TOKENS, MAX_WORDS

from .helpers import arcs, assert_trees, sample

ODD_TEXTS = [
    "",
    " ",
    "\n\t \n",
    "Hola",
    "\n\nHola   mundo.\tAdiós,\nmundo.\n\n",
    "uno \u200b \u00ad dos \ufffd 😀",
    "ver " + "x1" * 400 + " ahora",
]


def one_sentence(nlp, words):
    return Doc(nlp.vocab, words=words, sent_starts=[True] + [False] * (len(words) - 1))


@pytest.mark.parametrize("text", ODD_TEXTS)
def test_odd_text(teacher, text):
    doc = teacher(text)
    assert doc.text == text
    assert_trees(doc)


def test_batches_parse_as_single_docs_do(teacher):
    texts = ODD_TEXTS + [sentence.text for sentence in sample("train", 8)]
    assert [arcs(doc) for doc in teacher.pipe(texts)] == [arcs(teacher(text)) for text in texts]
    assert [len(doc) for doc in teacher.pipe(["", ""])] == [0, 0]


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(["el", "perro", ".", "\n", "¿", "Y"]), st.booleans())))
def test_given_boundaries_stay(teacher, tokens):
    starts = [i == 0 or is_start for i, (_, is_start) in enumerate(tokens)]
    doc = teacher(Doc(teacher.vocab, words=[word for word, _ in tokens], sent_starts=starts))
    assert [token.is_sent_start for token in doc] == starts
    assert_trees(doc)


@pytest.mark.parametrize(
    "sentences",
    [
        ["Llegó tarde.", "¿Por qué?", "Nadie lo sabe."],
        ["Dijo «basta».", '"Me voy", añadió.'],
        ["El Sr. García vive en EE.UU. desde 1990."],
        ["¿Vienes? preguntó ella."],
        ["Un título\n\n", "Una línea\npartida en dos.\n"],
    ],
)
def test_doc_without_boundaries_gets_sentences(teacher, sentences):
    doc = teacher(" ".join(sentences).replace("\n ", "\n"))
    assert [sentence.text for sentence in doc.sents] == sentences


def test_page_without_punctuation_is_not_one_tree(teacher):
    doc = teacher("el perro come " * 300)
    assert max(map(len, doc.sents)) <= MAX_GUESSED_TOKENS
    assert_trees(doc)


def test_long_sentence_reaches_the_encoder_whole(teacher):
    words = ["el", "perro", "come"] * 500
    doc = teacher(one_sentence(teacher, words))
    assert len(list(doc.sents)) == 1
    assert_trees(doc)
    encoder = teacher.get_pipe("transformer").model.shims[0]
    pieces = [5 + i % 50 for i in range(3000)]
    vectors = encoder.encode([pieces], is_train=False)
    for place in (0, 127, 1500, 2999):
        changed = encoder.encode([[*pieces[:place], 70, *pieces[place + 1 :]]], is_train=False)
        assert (changed - vectors).norm(dim=1).argmax() == place


def test_sentence_over_the_limit_is_refused(teacher):
    with pytest.raises(InputError, match="at most 5,000"):
        teacher(one_sentence(teacher, ["a"] * (MAX_WORDS + 1)))


def test_long_document(teacher):
    doc = teacher("El perro come pan con la mano de su madre. " * 1000)
    assert len(list(doc.sents)) == 1000
    assert_trees(doc)


def test_parsed_doc_is_parsed_anew(teacher):
    text = sample("train", 1)[0].text
    words = [token.text for token in teacher.make_doc(text)]
    heads = [min(i + 1, len(words) - 1) for i in range(len(words))]
    doc = teacher(Doc(teacher.vocab, words=words, heads=heads, deps=["old"] * len(words)))
    assert arcs(doc) == arcs(teacher(text))
    assert_trees(doc)


def test_docs_keep_no_transformer_data(teacher):
    assert teacher("Hola.")._.trf_data is None


def test_parser_without_its_transformer_says_so(teacher):
    with pytest.raises(InputError, match="needs the 'transformer'"):
        teacher("Hola.", disable=["transformer"])


@pytest.mark.skipif(inference_format("auto", torch.device("cpu")) != "int8", reason="needs x86")
def test_int8_is_close_and_rows_are_independent():
    torch.manual_seed(0)
    linear = torch.nn.Linear(256, 64).requires_grad_(False)
    inputs = torch.randn(6, 256) * torch.tensor([1, 1000, 0.1, 1, 1, 0])[:, None]
    outputs, exact = Int8Linear(linear)(inputs), linear(inputs)
    assert ((outputs - exact).norm(dim=1) / exact.norm(dim=1)).max() < 0.02
    numpy.testing.assert_array_equal(Int8Linear(linear)(inputs[:1]), outputs[:1])

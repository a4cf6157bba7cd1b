import gzip
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from spacy.vocab import Vocab

from spacy_tbap.errors import InputError
from spacy_tbap.treebank.conversion import convert
from spacy_tbap.treebank.docs import read_docs, words_doc, write_docs
from spacy_tbap.treebank.reading import read_conllu, read_treebank
from spacy_tbap.treebank.sentence import text_key
from spacy_tbap.treebank.writing import format_conllu

from .helpers import SAMPLE, arcs, assert_valid_ud, random_sentences, rows, sample, sentences_of

CLEAN = (SAMPLE / "dev.conllu").read_text(encoding="utf-8")
SAVED_AS = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "extra blank lines": lambda text: "\n" + text.replace("\n\n", "\n\n \n\t\t\n"),
    "no final blank line": str.rstrip,
    "trailing whitespace": lambda text: text.replace("\n", " \t\n"),
    "no text comment": lambda text: re.sub(r"# text.*\n", "", text),
    "no SpaceAfter": lambda text: text.replace("SpaceAfter=No", "_"),
    "other letter case": lambda text: text.replace("\troot", "\tROOT").replace("\tNOUN", "\tnoun"),
    "files joined with boms": lambda text: text.replace("# newdoc", "\ufeff# newdoc"),
}


@pytest.mark.parametrize("variant", SAVED_AS)
def test_file_as_people_save_it(variant, tmp_path):
    (tmp_path / "a.conllu").write_bytes(SAVED_AS[variant](CLEAN).encode())
    assert list(read_treebank(tmp_path / "a.conllu")) == sample("dev.conllu")


def test_folder_with_gzip_and_clutter(tmp_path):
    (tmp_path / "A.CONLLU.GZ").write_bytes(gzip.compress(CLEAN.encode()))
    (tmp_path / "README.md").write_text("not a treebank")
    (tmp_path / "._A.conllu").write_bytes(b"\0\xff")
    assert list(read_treebank(tmp_path)) == sample("dev.conllu")


def test_unusual_but_valid_rows():
    (sentence,) = sentences_of(
        "1|10 000|2|nummod:gov", "2 _ 0 root", "2.1 gone _ _", "3 # _ _", "4 x 2 _"
    )
    assert [(word.form, word.head, word.label) for word in sentence.words] == [
        ("10 000", 2, "nummod:gov"),
        ("_", 0, "root"),
        ("#", None, None),
        ("x", 2, None),
    ]


@pytest.mark.parametrize(
    "content,message",
    [
        (rows("1 a 0 root", "2\tb\t_"), ":2: expected 10 columns"),
        (rows("1 a 0 root", "2 b 7 obj"), ":2: the head 7 is out of range"),
        (rows("1 a 0 root", "2 b -1 obj"), ":2: the head -1 is out of range"),
        (rows("1 a 0 root", "2 b x obj"), ":2: the head 'x' is not a number"),
        (rows("1 a 0 root", "2 b 3 obj", "3 c 3 obj"), ":3: this word's heads form a cycle"),
        (rows("# text = a b", "1 a 0 root", "2 b 0 root"), ":3: a second root"),
        (rows("1 a 0 root", "1 b 0 root"), ":2: expected word 2.*blank line"),
        (rows("1-3 abc _ _", "1 a 0 root"), ":2: the sentence ends before"),
        (rows("1 a 0 root", '2 """" 1 punct'), ":2: a spreadsheet"),
        (rows("1 a 0 root", "2 ñ 1 obj").encode("cp1252"), ":2: not UTF-8"),
        (rows("1 a 0 root").encode("utf-16-le"), ":1: not UTF-8"),
        ("", ": the file holds no sentences"),
        (None, ": no such file"),
    ],
)
def test_bad_file_gets_one_message_and_no_output(cli, tmp_path, content, message):
    path = tmp_path / "bad.conllu"
    if content is not None:
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    error = cli("convert", path, tmp_path / "out.spacy", fails=True)
    assert re.search(f"bad.conllu{message}", error) and "\n" not in error
    assert set(tmp_path.iterdir()) <= {path}


@pytest.mark.parametrize("name", ["cut.conllu.gz", "cut.spacy"])
def test_damaged_file(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(CLEAN.encode())[:900])
    with pytest.raises(InputError, match=name):
        list(read_treebank(tmp_path / name))


@given(st.lists(random_sentences(), min_size=1, max_size=3))
def test_reading_what_we_wrote_gives_the_same_doc(sentences):
    lines = enumerate("".join(format_conllu(sentences)).split("\n"), 1)
    again = list(read_conllu(lines, "test"))
    assert [sentence.tokens for sentence in again] == [sentence.tokens for sentence in sentences]
    first, second = words_doc(Vocab(), sentences), words_doc(Vocab(), again)
    assert (first.text, arcs(first)) == (second.text, arcs(second))


def test_docbin_is_read_as_a_treebank(tmp_path):
    write_docs(convert(sample("dev.conllu")), tmp_path / "dev.spacy")

    def words(sentences):  # spaCy sorts features otherwise than UD does
        return [replace(w, feats=set(w.feats.split("|"))) for s in sentences for w in s.words]

    assert words(read_treebank(tmp_path)) == words(sample("dev.conllu"))


def test_missing_heads_keep_sentence_boundaries_in_a_docbin(tmp_path):
    whole, partial, rootless = ["1 a 0 root", ""], ["1 b _ _", "2 c 0 root", ""], ["1 d _ _", ""]
    write_docs(convert(sentences_of(*whole, *partial, *rootless, *whole)), tmp_path / "a.spacy")
    docs = list(read_docs(tmp_path / "a.spacy", Vocab()))
    assert [sentence.text for doc in docs for sentence in doc.sents] == ["a", "b c", "d", "a"]
    assert [token.text for doc in docs for token in doc if not token.has_head()] == ["b", "d"]


@pytest.mark.parametrize("path", sorted(SAMPLE.rglob("*.conllu")), ids=lambda path: path.name)
def test_sample_is_valid_and_says_who_labelled_it(path):
    assert "model-labelled" in path.read_text(encoding="utf-8")
    assert_valid_ud(path)


def test_sample_shares_nothing_with_dev_and_test():
    held_out = {text_key(s.text) for name in ("dev.conllu", "test.conllu") for s in sample(name)}
    assert len(held_out) == 200
    assert not held_out & {text_key(sentence.text) for sentence in sample("train")}

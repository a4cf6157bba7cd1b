"""Reading treebanks: CoNLL-U, checked line by line, and DocBin files."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from conllu.exceptions import ParseException
from conllu.parser import parse_comment_line, parse_id_value, parse_int_value
from spacy.parts_of_speech import IDS as UPOS_TAGS
from spacy.vocab import Vocab

from ..errors import InputError
from ..files import file_kind, find_files, read_lines
from .docs import read_docs, sentences_from_doc
from .sentence import Sentence, Token, Word, depths

TREEBANK_KINDS = (".conllu", ".conll", ".spacy")
_FEATURES = re.compile(r"[^|=]+=[^|=]+(\|[^|=]+=[^|=]+)*")
_SPREADSHEET_QUOTES = re.compile(r'"[^"]*(""[^"]*)+"|"[^"]*,[^"]*"')

Line = tuple[int, str]


class _BadLine(Exception):
    """Its arguments are the line's number and what is wrong there."""


def read_treebank(*paths: Path) -> Iterator[Sentence]:
    """The sentences of these files and folders."""
    for path in paths:
        for file in find_files(path, TREEBANK_KINDS):
            is_empty = True
            for sentence in _read_file(file):
                is_empty = False
                yield sentence
            if is_empty:
                raise InputError(f"{file}: the file holds no sentences")


def _read_file(path: Path) -> Iterator[Sentence]:
    if file_kind(path) != ".spacy":
        yield from read_conllu(read_lines(path), str(path))
        return
    for doc in read_docs(path, Vocab()):
        for index, sentence in enumerate(sentences_from_doc(doc)):
            sentence.starts_document = index == 0
            yield sentence


def read_conllu(lines: Iterable[Line], source: str) -> Iterator[Sentence]:
    """Sentences from numbered lines. `source` names them in error messages."""
    comments: dict[str, str] = {}
    for is_blank, block in groupby(lines, key=lambda line: not line[1].strip()):
        if is_blank:
            continue
        rows = []
        for number, line in block:
            if line.lstrip().startswith("#"):
                # conllu keeps only comments with a value, and bare newdoc and newpar.
                for key, value in parse_comment_line(line.strip()):
                    comments[key.lower().removesuffix(" id")] = value or ""
            else:
                rows.append((number, line))
        if not rows:
            continue
        try:
            tokens = _parse_rows(rows)
        except _BadLine as error:
            raise InputError("{}:{}: {}".format(source, *error.args)) from None
        _take_spacing(tokens, comments.get("text", ""))
        yield Sentence(
            tokens, comments.get("sent_id", ""), "newdoc" in comments, "newpar" in comments
        )
        comments = {}


def _parse_rows(rows: list[Line]) -> list[Token]:
    tokens: list[Token] = []
    words: list[Word] = []
    numbers: list[int] = []
    range_end = 0
    for number, line in rows:
        try:
            columns = _split(line)
            word_id = parse_id_value(columns[0])
            if isinstance(word_id, tuple) and word_id[1] == ".":
                continue  # an empty node, which only the enhanced graph uses
            first = word_id[0] if isinstance(word_id, tuple) else word_id
            if first != len(words) + 1:
                hint = " Is a blank line missing?" if first == 1 else ""
                raise ValueError(f"expected word {len(words) + 1}, found '{columns[0]}'.{hint}")
            if len(words) >= range_end:
                space_after = "spaceafter=no" not in columns[9].lower().split("|")
                tokens.append(Token(columns[1], [], space_after))
            elif isinstance(word_id, tuple):
                raise ValueError(f"the range {columns[0]} overlaps the one before it")
            if isinstance(word_id, tuple):
                range_end = word_id[2]
            else:
                words.append(_parse_word(columns))
                numbers.append(number)
                tokens[-1].words.append(words[-1])
        except (ValueError, ParseException) as error:
            raise _BadLine(number, error) from None
    if not words or range_end > len(words):
        raise _BadLine(rows[-1][0], "the sentence ends before its words do")
    _check_tree(words, numbers)
    return tokens


def _split(line: str) -> list[str]:
    columns = [column.strip() for column in line.split("\t")]
    while len(columns) > 10 and not columns[-1]:
        columns.pop()
    if len(columns) != 10:
        raise ValueError(f"expected 10 columns with tabs between them, found {len(columns)}")
    if not columns[1]:
        raise ValueError("the word is empty")
    if _SPREADSHEET_QUOTES.fullmatch(columns[1]):
        raise ValueError(f"a spreadsheet has put quotes around {columns[1]}. Save without quoting.")
    return columns


def _parse_word(columns: list[str]) -> Word:
    form = columns[1]
    lemma, upos, xpos, feats, head_text, label = ("" if c == "_" else c for c in columns[2:8])
    upos, label = upos.upper(), label.lower()
    if upos not in UPOS_TAGS:
        raise ValueError(f"'{upos}' is no universal POS tag. Other tags belong in column 5.")
    if feats and not _FEATURES.fullmatch(feats):
        raise ValueError(f"the features '{feats}' are not like Name=Value|Name=Value")
    try:
        head = parse_int_value(head_text or "_")
    except ParseException:
        raise ValueError(f"the head '{head_text}' is not a number") from None
    if head and label == "root":
        raise ValueError(f"the label is root, but the head is {head} and not 0")
    label = "root" if head == 0 else label
    return Word(form, head, None if head is None else label or None, lemma, upos, xpos, feats)


def _check_tree(words: list[Word], numbers: list[int]) -> None:
    for word, number in zip(words, numbers):
        if not 0 <= (word.head or 0) <= len(words):
            raise _BadLine(
                number, f"the head {word.head} is out of range: there are {len(words)} words"
            )
    roots = [number for word, number in zip(words, numbers) if word.head == 0]
    if len(roots) > 1:
        raise _BadLine(roots[1], f"a second root in one sentence; the first is on line {roots[0]}")
    heads = [(word.head or 0) - 1 for word in words]
    found = depths(heads)
    if -1 in found:
        node = found.index(-1)
        for _ in heads:  # climb from under the cycle into it
            node = heads[node]
        raise _BadLine(numbers[node], "this word's heads form a cycle")


def _take_spacing(tokens: list[Token], text: str) -> None:
    """`# text` knows the spaces where a file leaves SpaceAfter out. Tokens outrank it."""
    text = " ".join(text.split())
    spaces, position = [], 0
    for token in tokens:
        if not text.startswith(token.form, position):
            return
        position += len(token.form)
        spaces.append(text.startswith(" ", position))
        position += spaces[-1]
    for token, space in zip(tokens[:-1], spaces):
        token.space_after = space

"""Writing CoNLL-U. Whatever the text holds, a field stays in its column."""

import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

import conllu
from conllu.parser import DEFAULT_FIELDS

from ..files import replacing
from .sentence import Sentence


def write_conllu(sentences: Iterable[Sentence], path: Path) -> None:
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(format_conllu(sentences))


def format_conllu(sentences: Iterable[Sentence]) -> Iterator[str]:
    """One block of lines for each sentence. Sentences without an id get their number."""
    for number, sentence in enumerate(sentences, 1):
        marks = {"newdoc": sentence.starts_document, "newpar": sentence.starts_paragraph}
        comments = conllu.Metadata({mark: None for mark, is_set in marks.items() if is_set})
        comments.update(sent_id=_field(sentence.id or str(number)), text=_field(sentence.text))
        rows = [conllu.Token(zip(DEFAULT_FIELDS, map(_field, row))) for row in _rows(sentence)]
        yield conllu.TokenList(rows, comments).serialize()


def _rows(sentence: Sentence) -> Iterator[list[str]]:
    count = 0
    for token in sentence.tokens:
        misc = "" if token.space_after else "SpaceAfter=No"
        if len(token.words) > 1:
            yield [f"{count + 1}-{count + len(token.words)}", token.form, *[""] * 7, misc]
            misc = ""
        for word in token.words:
            count += 1
            yield [
                str(count),
                word.form,
                word.lemma,
                word.upos,
                "_".join(word.xpos.split()),
                "|".join(sorted(word.feats.split("|"), key=str.lower)),
                "" if word.head is None else str(word.head),
                word.label or "",
                "",
                misc,
            ]


def _field(value: str) -> str:
    """CoNLL-U allows only single inner spaces, and only composed characters."""
    return unicodedata.normalize("NFC", " ".join(value.split())) or "_"

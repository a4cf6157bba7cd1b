import gzip
import json

import pyarrow.parquet
import pytest

from spacy_tbap.errors import InputError
from spacy_tbap.files import MAX_LINE
from spacy_tbap.synthesis.raw_text import Layout, RawFormat, mix_paragraphs, read_paragraphs
from spacy_tbap.synthesis.selection import _HashSet, rough_sentences, shard_inputs

PARAGRAPHS = ["Año uno. Año dos.", "¿Tres?"]
JSON_LINES = "".join(json.dumps({"id": 1, "Text": text}) + "\r\n\r\n" for text in PARAGRAPHS)


@pytest.mark.parametrize(
    "name,content",
    [
        ("a.txt", "\ufeffAño uno. Año dos. \r\n\r\n\t\r\n¿Tres?".encode()),
        ("A.TXT.GZ", gzip.compress("\n".join(PARAGRAPHS).encode())),
        ("a.jsonl", ("\ufeff" + JSON_LINES + '{"text": null}').encode()),
        ("a.jsonl.gz", gzip.compress(json.dumps({"text": "\n".join(PARAGRAPHS)}).encode())),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_formats_give_the_same_paragraphs(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert list(read_paragraphs(tmp_path / name, RawFormat())) == PARAGRAPHS
    assert list(read_paragraphs(tmp_path, RawFormat())) == PARAGRAPHS


def test_parquet_with_a_chosen_field(tmp_path):
    pyarrow.parquet.write_table(
        pyarrow.table({"body": [*PARAGRAPHS, None]}), tmp_path / "a.parquet"
    )
    assert list(read_paragraphs(tmp_path, RawFormat(field="body"))) == PARAGRAPHS
    with pytest.raises(InputError, match="no field 'text' among body"):
        list(read_paragraphs(tmp_path, RawFormat()))


def test_wrapped_layout(tmp_path):
    (tmp_path / "a.txt").write_text("Año uno.\n  Año\ndos.\n\n\n¿Tres?", encoding="utf-8")
    assert list(read_paragraphs(tmp_path, RawFormat(Layout.WRAPPED))) == PARAGRAPHS


@pytest.mark.parametrize(
    "name,content,message",
    [
        ("a.txt", b"uno\na\xf1o", "a.txt:2: not UTF-8"),
        ("a.txt", b"uno\n" + b"x" * (MAX_LINE + 1), "a.txt:2: the line is longer"),
        ("a.jsonl", b'{"text": "a"}\n{"text": ', "a.jsonl:2: not one JSON object"),
        ("a.jsonl", b'{"text": 5}', "a.jsonl:1: .* not text"),
        ("a.parquet", b"nope", "a.parquet: can't be read"),
        ("a.csv", b"id,text", "a.csv: .* not raw text"),
    ],
    ids=range(6),
)
def test_bad_raw_text(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        list(read_paragraphs(tmp_path / name, RawFormat()))


def test_sources_take_turns_and_nothing_is_lost(tmp_path):
    (tmp_path / "many").mkdir()
    for i in range(100):
        (tmp_path / f"many/{i:03}.txt").write_text(f"m{i:03}\nn{i:03}")
    (tmp_path / "one.txt").write_text("\n".join(f"o{i:03}" for i in range(5)))
    mixed = list(mix_paragraphs([tmp_path / "many", tmp_path / "one.txt"], RawFormat()))
    assert mixed[:4] == ["m000", "o000", "m001", "o001"]
    assert len(set(mixed)) == len(mixed) == 205


def select(paragraphs, held_out=()):
    (shard,) = shard_inputs(paragraphs, held_out, size=100)
    return shard.paragraphs, dict(shard.dropped)


def test_duplicates_and_non_prose_are_dropped():
    kept, dropped = select(
        [
            "Llueve mucho. Nadie sale hoy.",
            "LLUEVE  mucho! Mañana veremos. Quizá nieve.",
            "| año | total |",
            "<div>Hola</div>",
            "12,5 13,7 (1990) 44",
            "palabra " * 200,
        ]
    )
    assert kept == ["Llueve mucho. Nadie sale hoy.", "Mañana veremos. Quizá nieve."]
    assert dropped == {"duplicate": 1, "not_prose": 3, "too_long": 1}


@pytest.mark.parametrize(
    "copy",
    [
        "El tren de las ocho llegó, por fin, a Cuenca.",
        "EL TREN de las ocho llegó por fin a cuenca!",
        "El tren de las ocho llegó. Por fin, a Cu enca.",
        "Dijo: el tren de las ocho llegó por fin a Cuenca y se fue.",
        "Muchas gracias.",
    ],
)
def test_held_out_sentences_are_dropped(copy):
    held_out = ["El tren de las ocho llegó, por fin, a Cuenca.", "¡Muchas gracias!"]
    kept, dropped = select([f"Antes llovía. {copy} Muchas gracias por venir."], held_out)
    assert kept == ["Antes llovía. Muchas gracias por venir."]
    assert list(dropped) == ["held_out"]


def test_lone_sentences_are_joined_but_headings_are_not():
    assert select(["Llueve.", "Un título", "Nieva."])[0] == ["Un título", "Llueve. Nieva."]


def test_abbreviations_split_no_sentence():
    text = "El Sr. García y J. Pérez viven en EE. UU. desde 1990. ¿Seguro? Claro."
    assert rough_sentences(text) == [text[:-16], "¿Seguro?", "Claro."]


def test_hash_set_remembers_across_merges():
    seen = _HashSet()
    assert all(seen.add(str(i)) for i in range(10_000))
    assert not any(seen.add(str(i)) for i in range(10_000))

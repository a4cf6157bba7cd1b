"""The step `check`: find in seconds what would go wrong after hours, and write the splits."""

import importlib
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

import spacy
from spacy.language import Language
from wasabi import msg

from ..errors import InputError
from ..evaluation.scoring import ceiling
from ..files import find_files
from ..pipelines import pipeline_folder
from ..student.production import parser_labels
from ..synthesis.raw_text import read_paragraphs
from ..synthesis.runner import count_sentences
from ..treebank.conversion import ConversionCounts, convert
from ..treebank.multiword import MultiwordTable
from ..treebank.reading import TREEBANK_KINDS
from ..treebank.sentence import Sentence, plain_words
from ..treebank.tokenizer import fit_tokenizer
from ..treebank.writing import write_conllu
from .project import Run, read_json, write_json
from .schedule import epochs_for, project_config
from .splits import make_splits

# Rough words a second on two recent cores. They only serve the estimate.
_SPEEDS = {"teacher": 500, "synthesis": 2500, "spacy": 16_000}
_WELL_KNOWN = ("de", "en", "es", "fr", "it", "nl", "pt")  # their stop words tell them apart
_ALIGNMENT_SAMPLE = 1000  # sentences


def check(run: Run) -> None:
    recipe = run.recipe
    inputs = [file for path in recipe.treebanks for file in find_files(path, TREEBANK_KINDS)]
    inputs += run.raw_files()
    inputs += recipe.production.code
    if recipe.production.pipeline:
        inputs.append(pipeline_folder(recipe.production.pipeline))
    splits = ["train", "dev", "test", *(f"extra.{name}" for name in recipe.teacher.treebanks)]
    run.step(
        "check",
        lambda: _check(run),
        inputs=inputs,
        outputs=[*map(run.split, splits), run.metrics / "check.json"],
        settings=recipe.model_dump(),
    )


def words_in(run: Run, split: str) -> int:
    return read_json(run.metrics / "check.json")["sets"][split]["words"]


def _check(run: Run) -> None:
    from ..teacher.encoder import require_encoder  # takes seconds to import

    recipe, data = run.recipe, run.recipe.data
    splits = make_splits(recipe)
    train = splits.sets["train"]
    production = _load_production(run, train)
    raw_sentences = count_sentences(data.raw, data.raw_format, recipe.synthesis.max_sentences)
    for name, path in (("train", data.train[0]), ("dev", data.dev), ("test", data.test)):
        _require_language(data.lang, path, (sentence.text for sentence in splits.sets[name]))
    for path in data.raw:
        _require_language(data.lang, path, read_paragraphs(path, data.raw_format))
    default_encoder = project_config("teacher")["components"]["transformer"]["model"]["name"]
    require_encoder(recipe.teacher.encoder or default_encoder)

    counts = ConversionCounts()
    for _ in convert(train[:_ALIGNMENT_SAMPLE], production, counts=counts):
        pass
    labels = {word.label for sentence in train for word in sentence.words if word.label}
    old_labels = {label.lower() for label in parser_labels(production)}
    sets = {
        name: {"sentences": len(own), "words": sum(len(s.words) for s in own)}
        for name, own in splits.sets.items()
    }
    report = {
        "sets": sets,
        "dropped_as_held_out": splits.dropped,
        "raw_sentences": raw_sentences,
        "aligned_words": round(100 * counts.aligned_words / counts.words, 2),
        "ceiling": ceiling(splits.sets["dev"], production, MultiwordTable.learn(train))["LAS"],
        "labels_lost": sorted(old_labels - labels - {"dep"}),
        "labels_gained": sorted(labels - old_labels) if old_labels else [],
        "minutes": _estimate_minutes(run, sets, raw_sentences),
    }
    for name, sentences in splits.sets.items():
        write_conllu(_numbered(sentences), run.split(name))
    write_json(run.metrics / "check.json", report)
    _print_report(report)


def _numbered(sentences: list[Sentence]) -> list[Sentence]:
    """Ids from several files could clash, so the writer gives its own."""
    return [Sentence(sentence.tokens) for sentence in sentences]


def blank_production(run: Run, train: list[Sentence]) -> Language:
    """The tokenizer of a production pipeline that we train."""
    lang, is_fitted = run.recipe.data.lang, run.recipe.production.tokenizer == "fitted"
    try:
        return fit_tokenizer(lang, train) if is_fitted else spacy.blank(lang)
    except ImportError as error:
        raise InputError(f"[data] lang: spaCy can't make a '{lang}' pipeline: {error}") from None


def _load_production(run: Run, train: list[Sentence]) -> Language:
    lang, name = run.recipe.data.lang, run.recipe.production.pipeline
    if name is None:
        return blank_production(run, train)
    if name == run.recipe.package_name:
        raise InputError(f"The student would replace '{name}'. Choose another [package] name.")
    production = run.load(name)
    if production.lang != lang:
        raise InputError(
            f"The pipeline '{name}' has the language '{production.lang}', and the recipe '{lang}'."
        )
    return production


def _require_language(lang: str, source: Path | None, texts: Iterable[str]) -> None:
    words = list(islice((word for text in texts for word in plain_words(text)), 20_000))
    if source is None or lang not in _WELL_KNOWN or len(words) < 200:
        return
    hits = {}
    for code in _WELL_KNOWN:
        stop_words = importlib.import_module(f"spacy.lang.{code}.stop_words").STOP_WORDS
        hits[code] = sum(word in stop_words for word in words)
    best = max(hits, key=hits.__getitem__)
    if hits[best] > max(1.3 * hits[lang], 0.2 * len(words)):
        raise InputError(f"{source}: the text looks like '{best}', and the recipe says '{lang}'.")


def _estimate_minutes(run: Run, sets: dict[str, dict[str, int]], raw_sentences: int) -> int:
    recipe = run.recipe
    gold = sets["train"]["words"]
    synthetic = raw_sentences * gold / sets["train"]["sentences"]
    mixed = recipe.teacher.weight * gold + sum(
        extra.weight * sets[f"extra.{name}"]["words"]
        for name, extra in recipe.teacher.treebanks.items()
    )
    spacy_words = sum(
        words * epochs_for(role, words, chosen)
        for role, words, chosen in (
            ("production", gold, recipe.production.epochs),
            ("baseline", gold, recipe.student.baseline_epochs),
            ("student", synthetic / (1 - recipe.student.gold_share), recipe.student.epochs),
        )
    )
    seconds = mixed * epochs_for("teacher", mixed, recipe.teacher.epochs) / _SPEEDS["teacher"]
    seconds += synthetic / _SPEEDS["synthesis"] + spacy_words / _SPEEDS["spacy"]
    return round(seconds / 60) + 2  # loading, scoring and packaging


def _print_report(report: dict[str, Any]) -> None:
    rows = [
        (name, f"{size['sentences']:,} sentences, {size['words']:,} words")
        for name, size in report["sets"].items()
    ]
    rows += [
        ("raw text", f"about {report['raw_sentences']:,} sentences to use"),
        (
            "also in dev or test",
            f"{sum(report['dropped_as_held_out'].values()):,} dropped from training",
        ),
        ("words that match a token", f"{report['aligned_words']:.1f}%"),
        ("best LAS on these tokens", f"{report['ceiling']:.1f} (dev)"),
        ("estimated time", f"{report['minutes']} minutes on two recent cores, with a base encoder"),
    ]
    msg.table(rows, max_col=80)
    if report["labels_lost"] or report["labels_gained"]:
        msg.warn(
            "The student's labels differ from the old parser's",
            f"No longer given: {', '.join(report['labels_lost']) or 'none'}. "
            f"New: {', '.join(report['labels_gained']) or 'none'}.",
        )
    msg.good("The recipe's files and pipelines are in order")

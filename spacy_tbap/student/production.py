"""The production pipeline: what it annotates, its old parser, and adding the student."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.pipeline import SentenceRecognizer
from spacy.util import is_package

from ..pipelines import load_pipeline
from .runtime.fast import accelerate
from .runtime.fast_ruler import CLEAR_ARCS, CLOSE_BOUNDARIES

STUDENT = "parser"
OLD_PARSER = "production_parser"


def parser_names(nlp: Language) -> list[str]:
    """The components that run and set dependencies."""
    return [name for name in nlp.pipe_names if "token.dep" in nlp.get_pipe_meta(name).assigns]


def parser_labels(nlp: Language) -> set[str]:
    return {label for name in parser_names(nlp) for label in nlp.pipe_labels.get(name, [])}


def drop_old_parser(nlp: Language) -> None:
    """A disabled segmenter, such as spaCy's pipelines have, takes over finding the sentences."""
    for name in parser_names(nlp):
        nlp.remove_pipe(name)
    for name, component in nlp.components:
        if isinstance(component, SentenceRecognizer) and name in nlp.disabled:
            nlp.enable_pipe(name)


def annotated(nlp: Language, texts: Sequence[str]) -> set[str]:
    """Which of the attributes that matter to a parser this pipeline sets."""
    docs = [doc for doc in nlp.pipe(texts) if len(doc) > 1]
    attrs = ("POS", "TAG", "MORPH", "LEMMA", "SENT_START", "DEP")
    found = {attr for attr in attrs if any(doc.has_annotation(attr) for doc in docs)}
    if "SENT_START" in found and any(t.is_sent_start is None for doc in docs for t in doc):
        found.add("OPEN_BOUNDARIES")
    return found


def load_for_use(folder: Path) -> Language:
    """A pipeline that we trained, without its training words, corpus paths and readers."""
    nlp = load_pipeline(folder, exclude=["vocab"])
    defaults = type(nlp)().config
    for section in ("paths", "corpora", "training", "initialize"):
        nlp.config[section] = defaults[section]
    return nlp


def load_as_packaged(name: str | Path) -> Language:
    """A student's folder gets the runtime that its wheel would bring."""
    nlp = load_pipeline(name)
    return nlp if isinstance(name, str) and is_package(name) else accelerate(nlp)


def add_student(nlp: Language, trained: Language, annotations: set[str]) -> None:
    """Put the trained parser last in the production pipeline, where it changes nothing else."""
    if STUDENT in nlp.component_names:
        # Renaming forgets that a component was disabled, and would disable the student instead.
        name, was_disabled = _free_name(nlp, OLD_PARSER), STUDENT in nlp.disabled
        nlp.enable_pipe(STUDENT)
        nlp.rename_pipe(STUDENT, name)
        if was_disabled:
            nlp.disable_pipe(name)
    scores = nlp.meta.get("performance", {})  # those of an old parser are not the student's
    nlp.meta["performance"] = {key: scores[key] for key in scores if not key.startswith("dep_")}
    rules: list[dict[str, Any]] = []
    if "DEP" in annotations:  # parsing on top of old arcs can leave cycles
        rules.append(CLEAR_ARCS)
    if "OPEN_BOUNDARIES" in annotations:  # or the student would add sentences of its own
        rules.append(CLOSE_BOUNDARIES)
    if rules:
        ruler: Any = nlp.add_pipe("attribute_ruler", _free_name(nlp, "before_parser"))
        ruler.add_patterns(rules)
        mark_trained(nlp, [ruler.name])
    # Not `source=`, which would bring along every string that the trained pipeline knows.
    settings = dict(trained.config.interpolate()["components"][STUDENT])
    settings.pop("scorer", None)  # ours would make the wheel need this package
    student: Any = nlp.add_pipe(settings.pop("factory"), STUDENT, config=settings)
    source: Any = trained.get_pipe(STUDENT)
    student.from_bytes(source.to_bytes(exclude=["vocab"]), exclude=["vocab"])
    mark_trained(nlp, [STUDENT])


def mark_trained(nlp: Language, names: Sequence[str]) -> None:
    """Record the components that the fast runtime may take over."""
    nlp.meta.setdefault("tbap", {}).setdefault("trained", []).extend(names)


def _free_name(nlp: Language, name: str) -> str:
    return _free_name(nlp, f"{name}_") if name in nlp.component_names else name

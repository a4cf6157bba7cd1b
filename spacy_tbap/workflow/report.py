"""The step `report`: one page that answers "should I ship this student?"."""

from functools import partial
from pathlib import Path
from typing import Any

import jinja2
from spacy.language import Language
from wasabi import msg

from ..evaluation import comparison
from ..evaluation.pictures import scaling_svg, tree_svg
from ..evaluation.speed import first_words, measure_speed
from ..files import replacing
from ..synthesis.folder import MANIFEST
from ..treebank.parsing import unparsed_copy
from ..treebank.reading import read_treebank
from ..treebank.sentence import Sentence
from .assets import data_sources
from .preparation import gold_texts
from .project import Run, read_json
from .release import ROLES, parses_file, scores_file, wheel_file
from .scaling import scaling_file

_TEMPLATE = Path(__file__).with_name("report.html")
_TIMED_WORDS = {"teacher": 1000, "baseline": 50_000, "student": 50_000}
_LABELS = 20  # the commonest
_TREES = {"better": 3, "worse": 2}
_TREE_WORDS = range(4, 11)  # these fit a laptop screen


def report(run: Run) -> None:
    output, sources = run.metrics / "report.html", data_sources(run)
    inputs = [_TEMPLATE, run.split("test"), run.synthetic / MANIFEST, wheel_file(run)]
    inputs += [run.metrics / name for name in ("check.json", "frozen.json")]
    inputs += [file(run, role) for role in ROLES for file in (scores_file, parses_file)]
    inputs += filter(Path.exists, [scaling_file(run)])

    def work() -> None:
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        template = environment.from_string(_TEMPLATE.read_text(encoding="utf-8"))
        with replacing(output) as draft:
            draft.write_text(template.render(_contents(run), sources=sources), encoding="utf-8")
        msg.good(f"Wrote {output}")

    run.step("report", work, inputs=inputs, outputs=[output], settings=sources)


def _contents(run: Run) -> dict[str, Any]:
    gold = run.sentences("test")
    parses = {role: list(read_treebank(parses_file(run, role))) for role in ROLES}
    scores = {role: read_json(scores_file(run, role)) for role in ROLES}
    samples = {role: comparison.resampled_las(gold, parses[role]) for role in ROLES}
    labels, lengths = (
        {role: comparison.recall_by(key, gold, parses[role]) for role in ROLES}
        for key in (comparison.by_label, comparison.by_length)
    )
    return {
        "run": run,
        "roles": ROLES,
        "scores": scores,
        "intervals": {role: comparison.interval(samples[role]) for role in ROLES},
        "gain": scores["student"]["LAS"] - scores["baseline"]["LAS"],
        "gain_interval": comparison.interval(samples["student"] - samples["baseline"]),
        "speeds": {role: _speed(run, role) for role in ROLES},
        "sizes": {role: _megabytes(*run.model(role).rglob("*")) for role in ROLES},
        "wheel": (wheel_file(run).name, _megabytes(wheel_file(run))),
        "curve": _curve(run, scores),
        "labels": (list(labels["student"])[:_LABELS], labels),
        "lengths": (sorted(lengths["student"]), lengths),
        "trees": _trees(gold, parses),
        "manifest": read_json(run.synthetic / MANIFEST),
        "check": read_json(run.metrics / "check.json"),
        "frozen": read_json(run.metrics / "frozen.json"),
    }


def _speed(run: Run, role: str) -> dict[str, float]:
    texts = list(first_words(gold_texts(run, "test", "dev"), _TIMED_WORDS[role]))
    load = partial(_load_teacher, run) if role == "teacher" else partial(run.load_as_packaged, role)
    return measure_speed(load, texts)


def _load_teacher(run: Run) -> Language:
    """Behind the production pipeline, as it is scored: it may need the tags."""
    teacher, production = map(run.load_as_packaged, ("teacher", "production"))
    teacher.tokenizer = lambda text: unparsed_copy(production(text), teacher)
    return teacher


def _megabytes(*paths: Path) -> float:
    return sum(path.stat().st_size for path in paths if path.is_file()) / 1e6


def _curve(run: Run, scores: dict[str, Any]) -> str | None:
    curve = read_json(scaling_file(run)) if scaling_file(run).exists() else None
    if not curve or curve["student"] != run.stamp("student").read_text():
        return None
    return scaling_svg(curve["points"], scores["baseline"]["LAS"], scores["teacher"]["LAS"])


def _trees(gold: list[Sentence], parses: dict[str, list[Sentence]]) -> list[dict[str, Any]]:
    """The first few short sentences where the student does better, and where it does worse."""
    wanted, trees = dict(_TREES), []
    for sentence, own in comparison.disagreements(gold, parses["student"], parses["baseline"]):
        student_errors, baseline_errors = (errors for _, errors in own)
        verdict = "better" if student_errors < baseline_errors else "worse"
        is_clear = student_errors != baseline_errors and len(sentence.words) in _TREE_WORDS
        if is_clear and wanted[verdict]:
            wanted[verdict] -= 1
            drawn = [(tree_svg(parse), errors) for parse, errors in own]
            trees.append({"text": sentence.text, "verdict": verdict, "parses": drawn})
    return sorted(trees, key=lambda tree: tree["verdict"])

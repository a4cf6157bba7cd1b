"""The steps `evaluate`, `package` and `install`."""

import shlex
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from wasabi import msg

from .. import __version__
from ..errors import InputError
from ..evaluation.scoring import METRICS, evaluate, official_scores, parse_gold, scorable
from ..evaluation.speed import first_words
from ..files import fingerprint, remove
from ..student.frozen import count_changes, describe_changes
from ..student.packaging import RUNTIME, build_wheel, install_wheel, installed_origin
from ..synthesis.raw_text import mix_paragraphs
from ..treebank.parsing import TreebankParser
from ..treebank.writing import write_conllu
from .assets import data_sources
from .preparation import gold_texts
from .project import Run, read_json, write_json

ROLES = ("teacher", "baseline", "student")
FROZEN_CHECK_WORDS = 100_000


def evaluate_all(run: Run) -> None:
    for role in ROLES:
        evaluate_role(run, role)


def evaluate_role(run: Run, role: str) -> None:
    run.step(
        f"evaluate-{role}",
        partial(_evaluate, run, role),
        inputs=[run.model(role), run.model("production"), run.split("test")],
        outputs=[scores_file(run, role), parses_file(run, role)],
    )


def _evaluate(run: Run, role: str) -> None:
    nlp = run.load_as_packaged(role)
    test = scorable(run.sentences("test"))
    production = run.load_as_packaged("production") if role == "teacher" else None
    parsed = parse_gold(TreebankParser(nlp, production), test)
    write_conllu(parsed, parses_file(run, role))
    scores: dict[str, Any] = official_scores(test, parsed)
    if role == "teacher":
        reads_tags = nlp.config["components"]["tbap_parser"]["model"]["tags"]
        on_words = TreebankParser(nlp, production if reads_tags else None)
        scores["gold_tokens"] = evaluate(on_words, test, gold_tokens=True)
    write_json(scores_file(run, role), scores)
    msg.good(f"{role}: LAS {scores['LAS']:.2f} from raw test text")


def package(run: Run) -> None:
    recipe = run.recipe
    inputs = [run.model("student"), scores_file(run, "student"), RUNTIME, *recipe.production.code]
    sources = data_sources(run)
    settings = [recipe.package_name, recipe.package.version, run.is_sample, sources, __version__]

    def work() -> None:
        remove(run.packages)  # an old wheel must not pass for this run's
        _require_frozen(run)
        source = "the model-labelled sample, only as a demonstration" if run.is_sample else run.name
        description = f"A dependency parser that spacy-tbap trained from {source}."
        if restricted := [own["name"] for own in sources if not own["commercial"]]:
            description += f" For non-commercial use only, because of {', '.join(restricted)}."
        meta = {
            "name": recipe.package_name.partition("_")[2],
            "version": recipe.package.version,
            "description": description,
            "sources": sources,
            "tbap": {
                "recipe": run.name,
                "is_sample": run.is_sample,
                "build": fingerprint(settings, inputs),
                "scores": read_json(scores_file(run, "student")),
            },
        }
        build_wheel(run.model("student"), run.packages, meta, run.code)
        write_json(run.packages / "origin.json", meta["tbap"])
        msg.good(f"Built {wheel_file(run)}")

    outputs = [run.packages / "origin.json", wheel_file(run)]
    run.step("package", work, inputs=inputs, outputs=outputs, settings=settings)


def _require_frozen(run: Run) -> None:
    """The student must leave all that the production pipeline does as it was."""
    settings = run.recipe.production
    texts = list(_unseen_first(run))
    student, production = map(run.load_as_packaged, ("student", "production"))
    original = run.load(settings.pipeline) if settings.pipeline else production
    changes = refused = count_changes(original, student, texts)
    if changes and settings.old_parser == "drop":
        msg.warn(f"Dropping the old parser changed {describe_changes(changes)}")
        refused = count_changes(production, student, texts)
    words = sum(len(text.split()) for text in texts)
    write_json(run.metrics / "frozen.json", {"words": words, "changes": changes})
    if refused:
        raise InputError(
            f"Not packaged: on {words:,} words, the student changes the production pipeline's "
            f"{describe_changes(refused)}. If its old parser was dropped, set [production] "
            'old_parser = "keep". Otherwise one of its components is not deterministic, or does '
            "not survive saving and loading."
        )
    if not changes:
        msg.good(f"The production pipeline's output is unchanged on {words:,} words")


def _unseen_first(run: Run) -> Iterator[str]:
    data = run.recipe.data
    texts = chain(gold_texts(run, "test", "dev"), mix_paragraphs(data.raw, data.raw_format))
    return first_words(texts, FROZEN_CHECK_WORDS)


def install(run: Run) -> None:
    """An installed package silently wins over a folder of its name, so it must be this one."""
    name, wheel = run.recipe.package_name, wheel_file(run)
    if not wheel.exists():
        raise InputError(f"{wheel} is missing. Run the step `package` first.")
    installed = installed_origin(name)
    if run.is_sample and installed is not None and not installed.get("is_sample"):
        msg.warn(f"The installed {name} was trained on real data, so the sample leaves it alone")
        print(f"To replace it: pip install --force-reinstall --no-deps {shlex.quote(str(wheel))}")
    elif installed and installed["build"] == read_json(run.packages / "origin.json")["build"]:
        msg.info(f"Skipping 'install': this {name} is installed")
    else:
        install_wheel(wheel)
        msg.good(f'Installed: spacy.load("{name}") works from any folder')
    _print_summary(run)


def _print_summary(run: Run) -> None:
    scores = {role: read_json(scores_file(run, role)) for role in ROLES}
    rows = [(role, *(f"{scores[role][metric]:.2f}" for metric in METRICS)) for role in ROLES]
    print(f"\nOfficial scores from raw test text, recipe '{run.name}':")
    msg.table(rows, header=("", *METRICS), divider=True, aligns=("l", "r", "r", "r", "r"))
    if run.is_sample:
        print("The sample is tiny and model-labelled: these scores only show that the steps work.")
        print(
            "To train on real data, copy configs/recipes/sample.cfg to mine.cfg, keep only [data], "
            "point it at your files, and run: spacy project run all . --vars.recipe mine"
        )


def scores_file(run: Run, role: str) -> Path:
    return run.metrics / f"{role}.json"


def parses_file(run: Run, role: str) -> Path:
    return run.metrics / f"{role}.conllu"


def wheel_file(run: Run) -> Path:
    return run.packages / f"{run.recipe.package_name}-{run.recipe.package.version}-py3-none-any.whl"

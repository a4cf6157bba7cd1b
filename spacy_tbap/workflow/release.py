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
from ..evaluation.scoring import METRICS, evaluate
from ..evaluation.speed import first_words
from ..files import fingerprint, remove
from ..student.frozen import count_changes, describe_changes
from ..student.packaging import RUNTIME, build_wheel, install_wheel, installed_origin
from ..student.runtime.fast import accelerate
from ..synthesis.raw_text import mix_paragraphs
from ..treebank.parsing import TreebankParser
from .preparation import gold_texts
from .project import Run, read_json, write_json
from .recipe import Source

ROLES = ("teacher", "baseline", "student")
FROZEN_CHECK_WORDS = 100_000


def evaluate_all(run: Run) -> None:
    for role in ROLES:
        run.step(
            f"evaluate-{role}",
            partial(_evaluate, run, role),
            inputs=[run.model(role), run.model("production"), run.split("test")],
            outputs=[_scores_file(run, role)],
        )


def _evaluate(run: Run, role: str) -> None:
    nlp = accelerate(run.load(run.model(role)))
    test = run.sentences("test")
    production = accelerate(run.load(run.model("production"))) if role == "teacher" else None
    parser = TreebankParser(nlp, production)
    scores: dict[str, Any] = evaluate(parser, test)
    if role == "teacher":
        reads_tags = nlp.config["components"]["tbap_parser"]["model"]["tags"]
        on_words = TreebankParser(nlp, production if reads_tags else None)
        scores["gold_tokens"] = evaluate(on_words, test, gold_tokens=True)
    write_json(_scores_file(run, role), scores)
    msg.good(f"{role}: LAS {scores['LAS']:.2f} from raw test text")


def package(run: Run) -> None:
    recipe = run.recipe
    inputs = [run.model("student"), _scores_file(run, "student"), RUNTIME, *recipe.production.code]
    sources = data_sources(run)
    settings = [recipe.package_name, recipe.package.version, run.is_sample, sources, __version__]

    def work() -> None:
        remove(run.packages)  # an old wheel must not pass for this run's
        _require_frozen(run)
        source = "the model-labelled sample, only as a demonstration" if run.is_sample else run.name
        meta = {
            "name": recipe.package_name.partition("_")[2],
            "version": recipe.package.version,
            "description": f"A dependency parser that spacy-tbap trained from {source}.",
            "sources": sources,
            "tbap": {
                "recipe": run.name,
                "is_sample": run.is_sample,
                "build": fingerprint(settings, inputs),
                "scores": read_json(_scores_file(run, "student")),
            },
        }
        build_wheel(run.model("student"), run.packages, meta, run.code)
        write_json(run.packages / "origin.json", meta["tbap"])
        msg.good(f"Built {_wheel(run)}")

    outputs = [run.packages / "origin.json", _wheel(run)]
    run.step("package", work, inputs=inputs, outputs=outputs, settings=settings)


def data_sources(run: Run) -> list[dict[str, Any]]:
    """Those that the recipe declares or else, since we can't know more, the names of its files."""
    recipe = run.recipe
    extras = [path for extra in recipe.teacher.treebanks.values() for path in extra.train]
    declared = recipe.sources.values() or [
        Source(name=path.name, license="not stated in the recipe")
        for path in (*recipe.data.train, *extras, *recipe.data.raw)
    ]
    return [source.model_dump() for source in declared]


def _require_frozen(run: Run) -> None:
    """The student must leave all that the production pipeline does as it was."""
    settings = run.recipe.production
    texts = list(_unseen_first(run))
    student = accelerate(run.load(run.model("student")))
    # A production pipeline that we trained has only ever run with the fast runtime.
    original = run.load(settings.pipeline or run.model("production"))
    original = original if settings.pipeline else accelerate(original)
    changes = refused = count_changes(original, student, texts)
    if changes and settings.old_parser == "drop":
        msg.warn(f"Dropping the old parser changed {describe_changes(changes)}")
        refused = count_changes(run.load(run.model("production")), student, texts)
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
    name, wheel = run.recipe.package_name, _wheel(run)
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
    scores = {role: read_json(_scores_file(run, role)) for role in ROLES}
    rows = [(role, *(f"{scores[role][metric]:.2f}" for metric in METRICS)) for role in ROLES]
    print(f"\nOfficial scores from raw test text, recipe '{run.name}':")
    msg.table(rows, header=("", *METRICS), divider=True, aligns=("l", "r", "r", "r", "r"))
    if run.is_sample:
        print("The sample is tiny and model-labelled: these scores only show that the steps work.")
        print(
            "To train on real data, copy configs/recipes/sample.cfg to mine.cfg, keep only [data], "
            "point it at your files, and run: spacy project run all . --vars.recipe mine"
        )


def _scores_file(run: Run, role: str) -> Path:
    return run.metrics / f"{role}.json"


def _wheel(run: Run) -> Path:
    return run.packages / f"{run.recipe.package_name}-{run.recipe.package.version}-py3-none-any.whl"

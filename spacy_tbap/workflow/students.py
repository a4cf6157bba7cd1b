"""The steps `baseline` and `student`: spaCy's parser, without and with the synthetic corpus."""

from pathlib import Path
from typing import Any

from spacy.language import Language
from thinc.api import Config

from ..errors import InputError
from ..student.production import add_student, load_for_use
from ..treebank.docs import TAG_ATTRS
from ..treebank.multiword import META_KEY
from .check import words_in
from .preparation import multiword_table, production_annotations, save_pipeline
from .project import Run
from .schedule import epochs_for, scheduled_config
from .training import train

_ENCODE = "components.parser.model.tok2vec.encode"
# What each size changes in configs/student.cfg.
SIZES: dict[str, dict[str, Any]] = {
    "fast": {},
    "accurate": {
        f"{_ENCODE}.width": 96,
        f"{_ENCODE}.depth": 6,
        f"{_ENCODE}.maxout_pieces": 3,
        "components.parser.model.hidden_width": 96,
    },
}
# A treebank alone is small enough to learn by heart.
_BASELINE = {"training.dropout": 0.3, "corpora.train.unknown_words": 0.6}


def baseline(run: Run) -> None:
    train_parser(run, "baseline", baseline_config(run), [])


def student(run: Run) -> None:
    shards = require_shards(run)
    train_parser(run, "student", student_config(run, shards), shards)


def require_shards(run: Run) -> list[Path]:
    if not (shards := run.shards()):
        raise InputError(f"{run.synthetic} is not finished. Run the step `synthesize` first.")
    return shards


def baseline_config(run: Run, overrides: dict[str, Any] = {}) -> Config:
    words = words_in(run, "train")
    epochs = epochs_for("baseline", words, run.recipe.student.baseline_epochs)
    overrides = {**_BASELINE, **overrides}
    return _parser_config(run, {run.docs("train", "tokens"): 1.0}, words * epochs, overrides)


def student_config(run: Run, shards: list[Path], overrides: dict[str, Any] = {}) -> Config:
    """For all of the synthetic corpus's shards, or for some."""
    settings = run.recipe.student
    synthetic_words = sum(receipt.words for receipt in run.receipts(shards))
    gold_words = words_in(run, "train")
    # Gold trees are repeated up to their share, and each is seen at least once an epoch.
    wanted = synthetic_words * settings.gold_share / (1 - settings.gold_share)
    repeats = max(1, round(wanted / gold_words)) if settings.gold_share else 0
    sources = [run.synthetic] if shards == run.shards() else shards
    weights = {**dict.fromkeys(sources, 1.0), run.docs("train", "tokens"): float(repeats)}
    words = synthetic_words + repeats * gold_words
    total = words * epochs_for("student", words, settings.epochs)
    config = _parser_config(run, weights, total, overrides)
    # The rate falls to zero, so the last weights are kept. Choosing on a small dev set picks noise.
    config["training"]["eval_frequency"] = config["training"]["max_steps"]
    return config


def _parser_config(
    run: Run, weights: dict[Path, float], words: float, overrides: dict[str, Any]
) -> Config:
    annotations = production_annotations(run)
    overrides = {
        "nlp.lang": run.recipe.data.lang,
        "paths.train": [path.as_posix() for path in weights],
        "paths.dev": run.docs("dev", "tokens").as_posix(),
        "corpora.train.weights": list(weights.values()),
        "corpora.train.give_boundaries": "SENT_START" in annotations,
        **SIZES[run.recipe.student.size],
        **overrides,
    }
    config = scheduled_config("student", words, overrides)
    embed = config["components"]["parser"]["model"]["tok2vec"]["embed"]
    unset = set(TAG_ATTRS) - annotations
    features = [pair for pair in zip(embed["attrs"], embed["rows"]) if pair[0] not in unset]
    embed["attrs"], embed["rows"] = map(list, zip(*features))
    return config


def train_parser(run: Run, role: str, config: Config, shards: list[Path]) -> None:
    """Train spaCy's parser, and save it at the end of the production pipeline."""

    def work() -> None:
        trained = run.model(role).parent / "trained"
        train(config, trained)
        save_pipeline(joined(run, trained / "model-best"), run.model(role))

    gold = [run.docs("train", "tokens"), run.docs("dev", "tokens"), run.split("train")]
    run.step(
        role,
        work,
        inputs=[*gold, *shards, run.model("production")],
        outputs=[run.model(role)],
        settings=config.to_str(),
    )


def joined(run: Run, parser: Path) -> Language:
    nlp = run.load(run.model("production"))
    add_student(nlp, load_for_use(parser), production_annotations(run))
    nlp.meta[META_KEY] = multiword_table(run)
    return nlp

"""How long each model trains, given the size of its corpus."""

import math
from pathlib import Path
from typing import Any

from spacy.util import load_config
from thinc.api import Config

from ..errors import InputError

# Passes over a corpus of 30,000 words. Four times the words need half the passes.
_EPOCHS = {"production": 20, "teacher": 20, "baseline": 40, "student": 80}
_MIN_EPOCHS, _MAX_EPOCHS = 2, 50
_MIN_STEPS = 10
_EVALUATIONS = 10
_MIN_INTERVAL = 50  # steps; more often, scoring and saving would take longer than learning
_WARMUP_SHARE = 0.08


def epochs_for(role: str, words: float, chosen: float | None) -> float:
    return chosen or min(_MAX_EPOCHS, max(_MIN_EPOCHS, _EPOCHS[role] * math.sqrt(30_000 / words)))


def project_config(name: str, overrides: dict[str, Any] | None = None) -> Config:
    path = Path("configs", f"{name}.cfg")
    if not path.is_file():
        raise InputError(f"{path} is missing. Run this in a folder that `spacy-tbap init` made.")
    return load_config(path, overrides=overrides or {})


def scheduled_config(name: str, words: float, overrides: dict[str, Any]) -> Config:
    """The project's config, with its steps and learning rate fitted to this many words in all."""
    training = project_config(name, overrides).interpolate()["training"]
    steps = max(_MIN_STEPS, math.ceil(words / training["batcher"]["size"]))
    interval = max(_MIN_INTERVAL, math.ceil(steps / _EVALUATIONS))
    schedule = {
        "training.max_steps": steps,
        "training.optimizer.learn_rate.total_steps": steps,
        "training.eval_frequency": interval,
        "training.patience": interval * _EVALUATIONS // 2,
        "training.optimizer.learn_rate.warmup_steps": math.ceil(_WARMUP_SHARE * steps),
    }
    config = project_config(name, {**overrides, **schedule})
    # spaCy then fills in the language's own tokenizer, which for some is of another kind.
    config["nlp"].pop("tokenizer", None)
    return config

"""`spacy train`, plus resuming after a kill, checkpoints that are never half-written, and a bar."""

import random
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import count, islice, repeat
from pathlib import Path
from typing import Any

from spacy.language import Language
from spacy.schemas import ConfigSchemaTraining
from spacy.training import Example
from spacy.training.initialize import init_nlp
from spacy.training.loop import (
    create_before_to_disk_callback,
    create_evaluation_callback,
    subdivide_batch,
    update_meta,
)
from spacy.util import registry, resolve_dot_names
from thinc.api import Config, Optimizer, fix_random_seed
from wasabi import msg

from ..errors import InputError
from ..files import fingerprint, replacing
from ..progress import progress_bar
from ..student.trainer import ParserTrainer, can_train
from .checkpoint import Position, discard_checkpoint, resume, save_checkpoint

CHECKPOINT_SECONDS = 300


def train(
    config: Config,
    output: Path,
    *,
    gpu_id: int = -1,
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
) -> None:
    """Train what the config describes, and keep the best on dev in `output`/model-best."""
    nlp = init_nlp(config, use_gpu=gpu_id)
    filled = nlp.config.interpolate()
    settings = registry.resolve(filled["training"], schema=ConfigSchemaTraining)
    corpus, dev = resolve_dot_names(filled, [settings["train_corpus"], settings["dev_corpus"]])
    evaluate = create_evaluation_callback(nlp, dev, settings["score_weights"])
    before_to_disk = create_before_to_disk_callback(settings["before_to_disk"])
    optimizer = settings["optimizer"]
    update = partial(_update_pipeline, nlp, settings)
    if can_train(nlp, corpus, settings):
        trainer = ParserTrainer(nlp, corpus)
        corpus, update = trainer.lessons, partial(trainer.update)
    checkpoint = output / "checkpoint"
    position = resume(checkpoint, nlp, optimizer, _hash_inputs(filled))
    if position.step:
        msg.info(f"Resuming after step {position.step:,}")
    dropout = settings["dropout"]
    dropouts = (
        repeat(dropout) if isinstance(dropout, float) else islice(dropout, position.step, None)
    )
    log, close_log = settings["logger"](nlp, sys.stdout, sys.stderr)
    losses: dict[str, float] = {}
    started = saved = time.monotonic()

    def evaluate_and_keep() -> None:
        with nlp.use_params(optimizer.averages):
            score, scores = evaluate()
            info = {
                "epoch": position.epoch,
                "step": position.step,
                "words": position.words,
                "seconds": int(time.monotonic() - started),
                "score": score,
                "other_scores": scores,
                "losses": dict(losses),
            }
            with bar.external_write_mode():
                log(info)
            losses.clear()
            if score > position.best_score:
                position.best_score, position.best_step = score, position.step
                update_meta(settings, nlp, info)
                with replacing(output / "model-best") as draft:
                    before_to_disk(nlp).to_disk(draft)

    max_steps, patience = settings["max_steps"], settings["patience"]
    with progress_bar("Training", "step", total=max_steps or None, initial=position.step) as bar:
        for batch in _batches(nlp, corpus, settings, position):
            fix_random_seed((settings["seed"] or 0) + position.step)
            if settings["before_update"]:
                settings["before_update"](nlp, {"step": position.step, "epoch": position.epoch})
            update(batch, next(dropouts), optimizer, losses)
            optimizer.step_schedules()
            position.step += 1
            position.words += sum(map(len, batch))
            bar.update()
            if position.step % settings["eval_frequency"] == 0:
                evaluate_and_keep()
                if patience and position.step - position.best_step >= patience:
                    break
            if position.step == max_steps:
                break
            if time.monotonic() - saved >= checkpoint_seconds:
                save_checkpoint(checkpoint, nlp, optimizer, position)
                saved = time.monotonic()
        if position.step % settings["eval_frequency"]:
            evaluate_and_keep()
    close_log()
    discard_checkpoint(checkpoint)


def _hash_inputs(config: Config) -> str:
    listed = [value if isinstance(value, list) else [value] for value in config["paths"].values()]
    paths = [Path(path) for paths in listed for path in paths if path]
    return fingerprint(config.to_str(), [path for path in paths if path.exists()])


def _batches(
    nlp: Language,
    corpus: Callable[[Language], Iterable[Any]],
    settings: dict[str, Any],
    position: Position,
) -> Iterator[list[Any]]:
    """The batches from `position` on. Each epoch has its own seed, so that it can be replayed."""
    max_epochs = settings["max_epochs"]
    kept = list(corpus(nlp)) if max_epochs >= 0 else None
    for epoch in range(position.epoch, max_epochs) if max_epochs > 0 else count(position.epoch):
        position.epoch = epoch
        fix_random_seed((settings["seed"] or 0) + epoch)
        examples = corpus(nlp) if kept is None else random.sample(kept, len(kept))
        for batch in islice(settings["batcher"](examples), position.batch, None):
            position.batch += 1
            yield batch
        if not position.batch:
            raise InputError("The training corpus holds no examples.")
        position.batch = 0


def _update_pipeline(
    nlp: Language,
    settings: dict[str, Any],
    batch: list[Example],
    dropout: float,
    optimizer: Optimizer,
    losses: dict[str, float],
) -> None:
    frozen = settings["frozen_components"]
    for part in subdivide_batch(batch, settings["accumulate_gradient"]):
        nlp.update(
            part,
            drop=dropout,
            losses=losses,
            sgd=False,  # type: ignore[arg-type]
            exclude=frozen,
            annotates=settings["annotating_components"],
        )
    for name, pipe in nlp.pipeline:
        if name not in frozen and getattr(pipe, "is_trainable", False):
            pipe.finish_update(optimizer)  # type: ignore[attr-defined]

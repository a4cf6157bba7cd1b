"""All that training needs to go on after a kill: weights, optimizer state and position."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy
import srsly
from spacy.language import Language
from thinc.api import Optimizer, get_current_ops

from ..files import remove, replacing

_OPTIMIZER_TABLES = ("mom1", "mom2", "averages", "nr_update")


@dataclass
class Position:
    inputs: str  # hash of the config and the corpora; other inputs start anew
    step: int = 0
    epoch: int = 0
    batch: int = 0  # batches done in this epoch
    words: int = 0
    best_score: float = -1.0
    best_step: int = 0


def save_checkpoint(folder: Path, nlp: Language, optimizer: Optimizer, position: Position) -> None:
    places = {owner: place for place, owner in enumerate(_owners(nlp))}
    ops = get_current_ops()
    arrays: dict[str, Any] = {
        f"{table} {places[owner]} {name}": value if table == "nr_update" else ops.to_numpy(value)
        for table in _OPTIMIZER_TABLES
        for (owner, name), value in (getattr(optimizer, table) or {}).items()
    }
    with replacing(folder) as draft:
        nlp.to_disk(draft)
        numpy.savez(draft / "optimizer.npz", **arrays)
        srsly.write_json(draft / "position.json", asdict(position))


def resume(folder: Path, nlp: Language, optimizer: Optimizer, inputs: str) -> Position:
    """Restore the checkpoint, if there is one for these inputs, and say where training stands."""
    file = folder / "position.json"
    saved: Any = srsly.read_json(file) if file.exists() else {}
    if saved.get("inputs") != inputs:
        return Position(inputs)
    nlp.from_disk(folder, exclude=["tokenizer"])
    owners = _owners(nlp)
    ops = get_current_ops()
    with numpy.load(folder / "optimizer.npz") as arrays:
        for key, array in arrays.items():
            table, place, name = key.split()
            value = int(array) if table == "nr_update" else ops.asarray(array)
            getattr(optimizer, table)[owners[int(place)], name] = value
    for _ in range(saved["step"]):
        optimizer.step_schedules()
    return Position(**saved)


def discard_checkpoint(folder: Path) -> None:
    if (folder / "position.json").exists():
        remove(folder)


def _owners(nlp: Language) -> list[int]:
    """The ids under which an optimizer knows the weights. Only their order outlives a process."""
    pipes: list[Any] = [pipe for _, pipe in nlp.pipeline]
    models = [pipe.model for pipe in pipes if getattr(pipe, "is_trainable", False)]
    return [owner.id for model in models for node in model.walk() for owner in (node, *node.shims)]

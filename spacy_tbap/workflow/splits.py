"""Train, dev and test sets that share no sentence."""

import random
from collections.abc import Iterable
from dataclasses import dataclass

from ..errors import InputError
from ..treebank.reading import read_treebank
from ..treebank.sentence import Sentence, text_key
from .recipe import Recipe

HELD_OUT_SHARE = 0.1  # for each of dev and test, where the recipe names none
MAX_HELD_OUT = 2000  # sentences
MAX_OVERLAP = 0.25  # of dev or test; real treebanks repeat up to a twentieth
_MIN_DOCUMENTS = 10


@dataclass
class Splits:
    sets: dict[str, list[Sentence]]  # "train", "dev", "test" and "extra.NAME"
    dropped: dict[str, int]  # training sentences that dev or test also has


def make_splits(recipe: Recipe) -> Splits:
    data = recipe.data
    train = list(read_treebank(*data.train))
    held_out = {}
    size = min(MAX_HELD_OUT, max(1, round(HELD_OUT_SHARE * len(train))))
    for name, path in (("test", data.test), ("dev", data.dev)):
        if path is None:
            train, held_out[name] = _hold_out(train, size)
        else:
            held_out[name] = list(read_treebank(path))
        if not any(sentence.is_complete for sentence in held_out[name]):
            raise InputError(f"{path or data.train[0]}: no {name} sentence has a complete tree")
    train_keys = _keys(train)
    for name, path in (("dev", data.dev), ("test", data.test)):
        shared = sum(_key(sentence) in train_keys for sentence in held_out[name])
        if path and shared > MAX_OVERLAP * len(held_out[name]):
            raise InputError(
                f"{path}: {shared:,} of its {len(held_out[name]):,} sentences are also in train. "
                f"Is it the right file? Leave `{name}` out of the recipe to have one split off."
            )
    training = {"train": train}
    for name, extra in recipe.teacher.treebanks.items():
        training[f"extra.{name}"] = list(read_treebank(*extra.train))
    taken = _keys(held_out["dev"]) | _keys(held_out["test"])
    kept = {name: [s for s in own if _key(s) not in taken] for name, own in training.items()}
    for name, own in kept.items():
        if not any(word.head for sentence in own for word in sentence.words):
            raise InputError(
                f"The treebank '{name}' has no arcs to learn from outside dev and test."
            )
    dropped = {name: len(training[name]) - len(kept[name]) for name in kept}
    return Splits({**kept, "dev": held_out["dev"], "test": held_out["test"]}, dropped)


def _hold_out(sentences: list[Sentence], size: int) -> tuple[list[Sentence], list[Sentence]]:
    """A seeded split, by document where the treebank marks enough of them."""
    starts = [i for i, sentence in enumerate(sentences) if i == 0 or sentence.starts_document]
    if len(starts) < _MIN_DOCUMENTS:
        starts = list(range(len(sentences)))
    units = [range(start, end) for start, end in zip(starts, [*starts[1:], len(sentences)])]
    random.Random(0).shuffle(units)
    units.sort(key=lambda unit: len(unit) > 2 * size)  # huge documents stay in train if they can
    chosen: set[int] = set()
    for unit in units:
        if len(chosen) < size:
            chosen.update(unit)
    rest = [sentence for i, sentence in enumerate(sentences) if i not in chosen]
    return rest, [sentences[i] for i in sorted(chosen)]


def _key(sentence: Sentence) -> str:
    return text_key(sentence.text) or sentence.text


def _keys(sentences: Iterable[Sentence]) -> set[str]:
    return set(map(_key, sentences))

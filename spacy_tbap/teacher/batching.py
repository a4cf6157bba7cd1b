"""Batches of similar length, because padding costs as much as words do."""

import random
from collections.abc import Iterable, Iterator, Sequence

from spacy.training import Example
from spacy.util import minibatch


def length_groups(lengths: Sequence[float], budget: int) -> Iterator[list[int]]:
    """Indices from short to long, in groups whose padded size stays within the budget."""
    group: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if group and (len(group) + 1) * lengths[index] > budget:
            yield group
            group = []
        group.append(index)
    if group:
        yield group


def batch_examples(
    examples: Iterable[Example], *, size: int, buffer: int
) -> Iterator[list[Example]]:
    """Training batches of about `size` words, in random order."""
    rng = random.Random(random.random())
    for pool in minibatch(examples, buffer):
        # Characters predict the number of wordpieces better than words do.
        characters = [len(example.reference.text) for example in pool]
        words_per_character = sum(map(len, pool)) / max(1, sum(characters))
        groups = list(length_groups([n * words_per_character for n in characters], size))
        rng.shuffle(groups)
        yield from ([pool[i] for i in group] for group in groups)

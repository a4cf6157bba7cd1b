"""The highest-scoring tree with exactly one root."""

import numpy
from numpy.typing import NDArray

from ..treebank.sentence import depths


def best_tree(scores: NDArray) -> NDArray:
    """Each word's head, where `scores[d, h]` rates h as the head of d.

    The diagonal rates a word as the root, and the root comes back as its own head.
    """
    heads = scores.argmax(axis=1)
    is_root = heads == numpy.arange(len(heads))
    if is_root.sum() == 1 and -1 not in depths(numpy.where(is_root, -1, heads).tolist()):
        return heads
    return _chu_liu_edmonds(numpy.nan_to_num(scores.astype("float64"), posinf=1e30, neginf=-1e30))


def _chu_liu_edmonds(scores: NDArray) -> NDArray:
    """Contract cycles until one group is left, and only then pick its one root arc.

    Holding root arcs back equals an infinite penalty on them, which allows no second root.
    Takes quadratic time. Groups are numbered after the words, which are groups of one.
    """
    size = len(scores)
    columns = numpy.arange(size + 1)  # heads; the last one is the root
    # For each live group: the best score from each head, and the word that this arc enters.
    rows = dict(enumerate(numpy.column_stack([scores, scores.diagonal()])))
    entries = {word: numpy.full(size + 1, word, dtype="int32") for word in range(size)}
    group_of = numpy.arange(size)
    chosen: dict[int, tuple[int, int]] = {}
    parent: dict[int, int] = {}
    members: dict[int, list[int]] = {}
    path = [0]
    while len(rows) > 1:
        group = path[-1]
        rows[group][:size][group_of == group] = -numpy.inf
        head = int(rows[group][:size].argmax())
        chosen[group] = int(entries[group][head]), head
        rows[group] = rows[group] - rows[group][head]
        if (target := int(group_of[head])) not in path:
            path.append(target)
            continue
        cycle = path[path.index(target) :]
        merged = size + len(members)
        members[merged] = cycle
        parent.update(dict.fromkeys(cycle, merged))
        stacked = numpy.stack([rows.pop(member) for member in cycle])
        best = stacked.argmax(axis=0)
        rows[merged] = stacked[best, columns]
        entries[merged] = numpy.stack([entries.pop(member) for member in cycle])[best, columns]
        for member in cycle:
            group_of[group_of == member] = merged
        path[-len(cycle) :] = [merged]

    root = int(entries[path[0]][size])
    chosen[path[0]] = root, root
    heads = numpy.empty(size, dtype="int64")
    pending = [path[0]]
    while pending:
        group = pending.pop()
        word, head = chosen[group]
        heads[word] = head
        # This arc breaks each cycle on the way down to its word; the others keep their arcs.
        inner = word
        while inner != group:
            pending += [member for member in members[parent[inner]] if member != inner]
            inner = parent[inner]
    return heads

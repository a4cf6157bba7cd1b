"""Restoring UD's multiword tokens ("del" as "de el") from what a training treebank showed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from .sentence import Sentence, Token, Word, depths, tree_heads

META_KEY = "multiword_tokens"  # where a pipeline's meta.json keeps the table
_MIN_STEM = 2  # characters


@dataclass(frozen=True)
class Part:
    """One word of a multiword token. An empty form stands for the stem before the other parts."""

    form: str
    head: int | None  # another part, or None for the token's own head
    label: str | None  # None for the one part that takes the token's arc, tags and dependents
    lemma: str = ""
    upos: str = ""
    feats: str = ""


Split = tuple[Part, ...]


class MultiwordTable:
    """Splits by key: "form label", then "form", then a word ending such as "-rse"."""

    def __init__(self, splits: dict[str, Split]) -> None:
        self.splits = splits
        self._longest_ending = max((len(k) for k in splits if k.startswith("-")), default=0)

    @classmethod
    def learn(cls, sentences: Iterable[Sentence]) -> "MultiwordTable":
        seen = [found for sentence in sentences for found in _observe(sentence)]
        votes: dict[str, Counter[Split]] = defaultdict(Counter)
        for form, _, split in seen:
            for ending in _endings(form, split):
                votes[ending][(replace(split[0], form=""), *split[1:])] += 1
        endings = set(votes)
        split_forms = {form.lower() for form, _, split in seen if split}
        for form, label, split in seen:
            own = [f"-{form[start:]}" for start in range(1, len(form))] if form.islower() else []
            own = [ending for ending in own if ending in endings]
            if not split:
                for ending in own:
                    votes[ending][()] += 1
            if own or form.lower() in split_forms:
                votes[form.lower()][split] += 1
                votes[f"{form.lower()} {label}"][split] += 1
        table = cls({key: _winner(votes[key]) for key in sorted(endings) if _winner(votes[key])})
        # General keys first, and only those that change the outcome: the table stays small.
        for key in sorted((k for k in votes if not k.startswith("-")), key=lambda k: (" " in k, k)):
            form, _, label = key.partition(" ")
            if _shape(_winner(votes[key])) != _shape(table._find(form, label, by_ending=True)):
                table.splits[key] = _winner(votes[key])
        return table

    @classmethod
    def from_json(cls, data: dict[str, list[dict[str, Any]]]) -> "MultiwordTable":
        return cls({key: tuple(Part(**part) for part in split) for key, split in data.items()})

    def to_json(self) -> dict[str, list[dict[str, Any]]]:
        return {key: [asdict(part) for part in split] for key, split in self.splits.items()}

    def expand(self, sentence: Sentence) -> Sentence:
        """Split the tokens of a complete tree that has one word to a token."""
        splits = []
        for i, word in enumerate(sentence.words):
            # A capital inside a sentence marks a name: "Carlos" is not "car" and "los".
            by_ending = word.form.islower() or i == 0 or "-" in word.form
            split = self._find(word.form.lower(), word.label or "", by_ending=by_ending)
            # The root's parts can't share its head, or there would be two roots.
            splits.append(_under_main(split) if word.head == 0 else split)
        firsts, mains, count = [], [0], 0
        for split in splits:
            firsts.append(count + 1)
            mains.append(count + 1 + (_main(split) if split else 0))
            count += len(split) or 1
        tokens = []
        for token, split, first in zip(sentence.tokens, splits, firsts):
            word = replace(token.words[0], head=mains[token.words[0].head or 0])
            words = [_part_word(part, word, first) for part in split] or [word]
            if split and token.form[0].isupper():
                words[0].form = words[0].form.capitalize()
            tokens.append(Token(token.form, words, token.space_after))
        return replace(sentence, tokens=tokens)

    def _find(self, form: str, label: str, *, by_ending: bool) -> Split:
        if not form[0].isalpha() or " " in form:
            return ()
        for key in (f"{form} {label.split(':')[0]}", form):
            if key in self.splits:
                return self.splits[key]
        starts = range(max(1, len(form) - self._longest_ending), len(form)) if by_ending else []
        for start in starts:
            if split := self.splits.get(f"-{form[start:]}"):
                stem = form[: -sum(len(part.form) for part in split)].removesuffix("-")
                if len(stem) >= _MIN_STEM:
                    return (replace(split[0], form=stem), *split[1:])
        return ()


def _observe(sentence: Sentence) -> Iterator[tuple[str, str, Split]]:
    """Each token's form and label, and its split, which is empty for an ordinary token."""
    if not sentence.is_complete:
        return
    heads = tree_heads(sentence.words)
    word_depths = depths(heads)
    start = 0
    for token in sentence.tokens:
        own = range(start, start + len(token.words))
        main = min(own, key=word_depths.__getitem__)
        parts = tuple(
            Part(word.form.lower(), None, None)
            if i == main
            else Part(
                word.form.lower(),
                heads[i] - start if heads[i] in own else None,
                word.label,
                word.lemma,
                word.upos,
                word.feats,
            )
            for i, word in zip(own, token.words)
        )
        if token.form[0].isalpha() and " " not in token.form:
            label = (token.words[main - start].label or "").split(":")[0]
            yield token.form, label, parts if len(parts) > 1 else ()
        start = own.stop


def _endings(form: str, split: Split) -> list[str]:
    """Keys for a stem with clitics: the clitics, after a hyphen or the stem's last letters."""
    if not split or _main(split) != 0 or len(split[0].form) < _MIN_STEM:
        return []
    form, stem = form.lower(), split[0].form
    clitics = "".join(part.form for part in split[1:])
    if form == f"{stem}-{clitics}":
        return [f"--{clitics}"]
    return [f"-{stem[-n:]}{clitics}" for n in (1, 2)] if form == stem + clitics else []


def _winner(votes: Counter[Split]) -> Split:
    """The commonest split, or none if the token mostly stays whole."""
    if 2 * votes[()] >= votes.total():
        return ()
    return next(split for split, _ in votes.most_common() if split)


def _shape(split: Split) -> list[tuple[str, int | None, str | None]]:
    return [(part.form, part.head, part.label) for part in split]


def _main(split: Split) -> int:
    return [part.label for part in split].index(None)


def _under_main(split: Split) -> Split:
    return tuple(
        replace(part, head=_main(split)) if part.label and part.head is None else part
        for part in split
    )


def _part_word(part: Part, word: Word, first: int) -> Word:
    if part.label is None:
        return replace(word, form=part.form)
    head = word.head if part.head is None else first + part.head
    return Word(part.form, head, part.label, part.lemma, part.upos, "", part.feats)

"""Choosing text before any model spends time on it, and cutting it into the shards' inputs."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy

from ..treebank.sentence import PARAGRAPH_SENTENCES, plain_words, text_key

MAX_SENTENCE_WORDS = 150
_MAX_PARAGRAPH_SENTENCES = 30
_PREFIX = 24  # letters and digits; a shorter held-out sentence must match a whole sentence

_STOP = r"""[.!?…।؟]+["'»”’)\]]*"""
_SENTENCE_END = re.compile(rf"(?<![.!?…]){_STOP} |[。！？]+ ?")
_ENDS_SENTENCE = re.compile(r"""[.!?…।؟。！？]["'»”’)\]]{0,3}$""")
_MARKUP = re.compile(
    r"</?[a-zA-Z][^<>]{0,200}>|\{\{|\}\}|\[\[|\]\]|\]\(http|^={2,}|^#{1,6} |^```|\|[^|]*\|"
    r"|\S\t+[^\t]+\t+\S|[{};]$(?<![^\W\d];)"
)


@dataclass
class ShardInput:
    """Counts here come from rough rules; the production pipeline has the last word."""

    paragraphs: list[str] = field(default_factory=list)
    sentences: int = 0
    dropped: Counter[str] = field(default_factory=Counter)


def shard_inputs(
    paragraphs: Iterable[str], held_out: Iterable[str], *, size: int, one_sentence: bool = False
) -> Iterator[ShardInput]:
    """Inputs of about `size` sentences. Lone sentences are joined into paragraphs."""
    selector = _Selector(held_out)
    shard = ShardInput()
    lone: list[str] = []
    for paragraph in paragraphs:
        kept = selector.select(paragraph, shard.dropped)
        for start in range(0, len(kept), _MAX_PARAGRAPH_SENTENCES):
            part = kept[start : start + _MAX_PARAGRAPH_SENTENCES]
            shard.sentences += len(part)
            # A heading has no full stop, and joining would run it into the next sentence.
            if one_sentence or (len(part) == 1 and _ENDS_SENTENCE.search(part[0])):
                lone += part
            else:
                shard.paragraphs.append(" ".join(part))
            if lone and (len(lone) >= PARAGRAPH_SENTENCES or shard.sentences >= size):
                shard.paragraphs.append(" ".join(lone))
                lone = []
            if shard.sentences >= size:
                yield shard
                shard = ShardInput()
    if lone:
        shard.paragraphs.append(" ".join(lone))
    if shard.sentences or shard.dropped:
        yield shard


def rough_sentences(paragraph: str) -> list[str]:
    """Split only where it is safe: dropping half of a sentence would spoil the other half."""
    text = " ".join(paragraph.split())
    sentences, start = [], 0
    for end in _SENTENCE_END.finditer(text):
        word = text[max(start, end.start() - 5) : end.start()].rpartition(" ")[2]
        is_abbreviation = len(word) < 3 or (len(word) < 5 and word[0].isupper())
        if text[end.end() : end.end() + 1].islower() or (end[0] == ". " and is_abbreviation):
            continue
        sentences.append(text[start : end.end()].rstrip())
        start = end.end()
    return [*sentences, text[start:]] if start < len(text) else sentences


class _Selector:
    def __init__(self, held_out: Iterable[str]) -> None:
        self.seen = _HashSet()
        self.held_out: dict[str, list[str]] = defaultdict(list)
        for key in filter(None, map(text_key, held_out)):
            self.held_out[key[:_PREFIX]].append(key)

    def select(self, paragraph: str, dropped: Counter[str]) -> list[str]:
        """The sentences to keep. The others are counted in `dropped`, by reason."""
        sentences = rough_sentences(paragraph)
        if _MARKUP.search(paragraph):
            dropped["not_prose"] += len(sentences)
            return []
        words = [plain_words(sentence) for sentence in sentences]
        held_out = self._find_held_out(sentences, words)
        kept = []
        for index, (sentence, own_words) in enumerate(zip(sentences, words)):
            key = "".join(own_words)
            if index in held_out:
                dropped["held_out"] += 1
            elif sum(map(str.isalpha, key)) <= 0.4 * len(sentence):
                dropped["not_prose"] += 1
            elif len(own_words) > MAX_SENTENCE_WORDS or len(key) > 10 * MAX_SENTENCE_WORDS:
                dropped["too_long"] += 1
            elif not self.seen.add(key):
                dropped["duplicate"] += 1
            else:
                kept.append(sentence)
        return kept

    def _find_held_out(self, sentences: list[str], words: list[list[str]]) -> set[int]:
        """The sentences that overlap a dev or test sentence, however either was split."""
        if not self.held_out:
            return set()
        keys = ["".join(own) for own in words]
        text = "".join(keys)
        ends = numpy.cumsum([len(key) for key in keys])
        found: set[int] = set()
        position = 0
        for index, own_words in enumerate(words):
            clauses = map(text_key, _SENTENCE_END.split(sentences[index]))
            if any(key in self.held_out.get(key, ()) for key in (keys[index], *clauses)):
                found.add(index)
            for word in own_words:
                for key in self.held_out.get(text[position : position + _PREFIX], ()):
                    if len(key) >= _PREFIX and text.startswith(key, position):
                        found.update(range(index, ends.searchsorted(position + len(key)) + 1))
                position += len(word)
        return found


class _HashSet:
    """About ten bytes an entry, where Python's set takes seventy."""

    def __init__(self) -> None:
        self.sorted = numpy.zeros(0, dtype="int64")
        self.recent: set[int] = set()

    def add(self, key: str) -> bool:
        """Whether the key is new."""
        value = int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest(), "big") >> 1
        place = self.sorted.searchsorted(value)
        if value in self.recent or (place < len(self.sorted) and self.sorted[place] == value):
            return False
        self.recent.add(value)
        if len(self.recent) > max(4096, len(self.sorted) // 32):
            merged = numpy.concatenate([self.sorted, numpy.fromiter(self.recent, "int64")])
            merged.sort(kind="stable")
            self.sorted, self.recent = merged, set()
        return True

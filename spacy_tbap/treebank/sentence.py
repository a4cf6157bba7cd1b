"""A sentence as UD sees it: surface tokens, each of one or more syntactic words."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

PARAGRAPH_SENTENCES = 10


@dataclass(slots=True)
class Word:
    form: str
    head: int | None = None  # counted from 1; 0 is the root, None is not annotated
    label: str | None = None
    lemma: str = ""
    upos: str = ""
    xpos: str = ""
    feats: str = ""


@dataclass(slots=True)
class Token:
    form: str
    words: list[Word]  # several in a multiword token: "del" is "de" and "el"
    space_after: bool = True


@dataclass(slots=True)
class Sentence:
    tokens: list[Token]
    id: str = ""
    starts_document: bool = False
    starts_paragraph: bool = False

    @property
    def words(self) -> list[Word]:
        return [word for token in self.tokens for word in token.words]

    @property
    def text(self) -> str:
        return "".join(token.form + " " * token.space_after for token in self.tokens).rstrip()

    @property
    def has_root(self) -> bool:
        return any(word.head == 0 for word in self.words)

    @property
    def is_complete(self) -> bool:
        return all(word.head is not None and word.label for word in self.words)

    def with_words(self, words: Iterable[Word]) -> "Sentence":
        """The same tokens with other words, as many as before."""
        remaining = iter(words)
        tokens = [replace(t, words=[next(remaining) for _ in t.words]) for t in self.tokens]
        return replace(self, tokens=tokens)

    def completed(self) -> "Sentence":
        """A full tree: words without a head hang from the root, and `dep` fills in for labels."""
        words = self.words
        heads = tree_heads(words)
        return self.with_words(
            replace(word, head=head + 1, label="root" if head < 0 else word.label or "dep")
            for word, head in zip(words, heads)
        )


def tree_heads(words: Sequence[Word]) -> list[int]:
    """Heads counted from 0, with -1 for the one root, from which headless words hang."""
    given = [word.head for word in words]
    root = given.index(0 if 0 in given else None)
    return [-1 if i == root else head - 1 if head else root for i, head in enumerate(given)]


def depths(heads: Sequence[int]) -> list[int]:
    """Each node's distance from a root, whose head is -1. Nodes in or under a cycle get -1."""
    children: list[list[int]] = [[] for _ in range(len(heads) + 1)]
    for node, head in enumerate(heads):
        children[head].append(node)
    found = [-1] * len(heads)
    level, depth = children[-1], 0
    while level:
        for node in level:
            found[node] = depth
        level, depth = [child for node in level for child in children[node]], depth + 1
    return found


def paragraphs(sentences: Iterable[Sentence]) -> Iterator[list[Sentence]]:
    """Ten sentences at a time. spaCy finds a sentence by its root, so one without goes alone."""
    group: list[Sentence] = []
    for sentence in sentences:
        if len(group) == PARAGRAPH_SENTENCES or (
            group and not (sentence.has_root and group[-1].has_root)
        ):
            yield group
            group = []
        group.append(sentence)
    if group:
        yield group


def paragraph_text(sentences: Iterable[Sentence]) -> str:
    return " ".join(sentence.text for sentence in sentences)


def plain_words(text: str) -> list[str]:
    """Runs of letters and digits, without case."""
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).casefold())


def text_key(text: str) -> str:
    """Equal for texts that differ only in case, spacing or punctuation."""
    return "".join(plain_words(text))

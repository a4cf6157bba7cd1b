"""Moving gold trees onto another tokenization of the same text.

Each word is anchored to one token. A token takes the arc of the highest word anchored to it, so
heads get strictly nearer to the root and the result is a tree. docs/own-pipeline.md has the rules.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from spacy.tokens import Doc

from ..errors import InputError
from .docs import set_tags, set_trees, spacy_label
from .sentence import Sentence, Token, depths, tree_heads


@dataclass
class Alignment:
    """How the words of some sentences, counted through, lie on the tokens of a doc."""

    covers: list[range]  # for each word, the tokens that share characters with it
    anchors: list[int]  # for each word, the token that stands for it
    exact: list[bool]  # for each word, whether a token matches it or its multiword token


def align(sentences: Sequence[Sentence], doc: Doc) -> Alignment:
    gold_tokens = [token for sentence in sentences for token in sentence.tokens]
    text = "".join(_squeeze(token.form) for token in gold_tokens)
    forms = [_squeeze(token.text) for token in doc]
    if "".join(forms) != text:
        raise InputError(
            f"The tokenizer changes the text, so no tree fits its tokens: {sentences[0].text!r}"
        )
    token_at = [i for i, form in enumerate(forms) for _ in form]
    bounds = {0, *accumulate(map(len, forms))}
    alignment = Alignment([], [], [])
    start = 0
    for token in gold_tokens:
        end = start + len(_squeeze(token.form))
        inner_bounds = [offset for offset in range(start, end + 1) if offset in bounds]
        is_whole = inner_bounds == [start, end]
        for first, last in _word_spans(token, start, end, inner_bounds):
            anchor = next((i for i in range(first, last) if text[i].isalnum()), first)
            alignment.covers.append(range(token_at[first], token_at[last - 1] + 1))
            alignment.anchors.append(token_at[anchor])
            is_one_token = token_at[first] == token_at[last - 1]
            alignment.exact.append(is_whole or (is_one_token and {first, last} <= bounds))
        start = end
    return alignment


def _squeeze(text: str) -> str:
    return "".join(text.split())


def _word_spans(token: Token, start: int, end: int, bounds: list[int]) -> Iterator[tuple[int, int]]:
    """Where each word of a token lies, counting only characters that are not whitespace."""
    forms = [_squeeze(word.form) for word in token.words]
    if sum(map(len, forms)) == end - start and "".join(forms).lower() == token.form.lower():
        cuts = list(accumulate(map(len, forms), initial=start))
    elif len(bounds) == len(forms) + 1 and (bounds[0], bounds[-1]) == (start, end):
        cuts = bounds  # the tokenizer splits it too, into as many parts
    else:
        return iter([(start, end)] * len(forms))
    return pairwise(cuts)


def move_trees(sentences: Sequence[Sentence], doc: Doc, *, tags: bool = False) -> Alignment:
    """Give `doc` the sentences' trees and boundaries, and their tags too if asked."""
    alignment = align(sentences, doc)
    words = [word for sentence in sentences for word in sentence.words]
    word_heads, word_labels, first_words = _forest(sentences, alignment)
    word_depths = depths(word_heads)
    anchored: list[list[int]] = [[] for _ in doc]
    touched: list[list[int]] = [[] for _ in doc]
    for word, (anchor, cover) in enumerate(zip(alignment.anchors, alignment.covers)):
        anchored[anchor].append(word)
        for i in cover:
            touched[i].append(word)

    def head_token(word: int) -> int:
        return alignment.anchors[word if word_heads[word] < 0 else word_heads[word]]

    heads, labels = [], []
    for i, token in enumerate(doc):
        if token.text.isspace():
            heads.append(i - 1 if i > alignment.covers[0].start else i + 1)
            labels.append("dep")
            continue
        top = min(anchored[i] or touched[i], key=word_depths.__getitem__)
        if tags:
            set_tags(token, words[top])
        if not anchored[i]:  # a later part of a split word: the treebank says nothing about it
            heads.append(alignment.anchors[top])
            labels.append("")
            continue
        heads.append(head_token(top))
        has_rival_heads = any(head_token(word) not in (i, heads[i]) for word in anchored[i])
        covers = {alignment.covers[word] for word in touched[i]}
        is_undecided = (has_rival_heads or len(covers) > 1) and word_heads[top] >= 0
        labels.append("" if is_undecided else word_labels[top])
    set_trees(doc, heads, labels, [0, *(alignment.covers[w].start for w in first_words[1:])])
    return alignment


def _forest(
    sentences: Sequence[Sentence], alignment: Alignment
) -> tuple[list[int], list[str], list[int]]:
    """Heads, labels and first words. Sentences that share a token become one."""
    heads: list[int] = []
    labels: list[str] = []
    first_words: list[int] = []
    root = -1
    for sentence in sentences:
        start = len(heads)
        own_heads = tree_heads(sentence.words)
        heads += [-1 if head < 0 else start + head for head in own_heads]
        labels += map(spacy_label, sentence.words)
        own_root = start + own_heads.index(-1)
        if start and alignment.covers[start].start in alignment.covers[start - 1]:
            heads[own_root], labels[own_root] = root, ""
        else:
            root = own_root
            first_words.append(start)
    return heads, labels, first_words

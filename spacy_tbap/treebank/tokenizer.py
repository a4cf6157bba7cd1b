"""Fitting spaCy's tokenizer rules to the way a treebank cuts its text."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any, Literal, NamedTuple

import spacy
from spacy.language import Language
from spacy.tokenizer import Tokenizer

from .sentence import Sentence

Chunk = tuple[str, ...]  # the tokens between two spaces

_MIN_GAIN = 3  # tokens that a rule must put right
_MIN_COUNT = 3  # of an exception, which stores a word of the treebank in the pipeline
_EXCEPTION = re.compile(r"\D{2,12}")  # short and without digits: no numbers or addresses
_MAX_CHUNKS = 30_000  # the commonest ones decide

_LETTER, _ALNUM = r"[^\W\d_²³]", r"[^\W_]"


class Rule(NamedTuple):
    place: Literal["prefix", "suffix", "infix", "token"]
    splits: bool  # False: no affix may start with this pattern
    pattern: str


def _both_ways(place: Literal["prefix", "suffix", "infix"], *patterns: str) -> list[Rule]:
    return [Rule(place, splits, pattern) for pattern in patterns for splits in (True, False)]


# Most languages never cut between letters. Saying so first spares trying each rule there.
_SHORTCUTS = [
    Rule("token", False, rf"{_LETTER}+$"),
    Rule("suffix", False, rf"(?<={_LETTER}){_LETTER}"),
    Rule("infix", False, rf"(?<={_LETTER}){_LETTER}"),
]
_RUNS = ("[!?][!?.]+|[.]+[!?][!?.]*", "--+|==+|__+|[*][*]+|[+][+]+|~~+|<<+|>>+|,,")
# What treebanks disagree about.
_CANDIDATES = [
    *(Rule(place, True, run) for run in _RUNS for place in ("prefix", "suffix", "infix")),
    *_both_ways(
        "infix",
        *(
            rf"(?<={left}){mark}(?={right})"
            for mark in "-/"
            for left in (_LETTER, r"\d")
            for right in (_LETTER, r"\d")
        ),
        rf'(?<={_LETTER})[:;,!?&"()]|[;!?"()](?={_ALNUM})',
    ),
    *_both_ways(
        "suffix",
        rf"(?<={_ALNUM})-",
        rf"(?<={_LETTER})['’]$",
        rf"(?<={_LETTER})['’][sS]",
        rf"(?<={_LETTER})[²³]",
        rf"(?<={_LETTER}{_LETTER})\.",
        r"(?<=[A-Z²³])\.",
        r"(?<=\d)\.",
        r"(?<=\d)(?:[apAP][mM]|[kcm]?[mg])",
    ),
    *_both_ways("prefix", rf"-(?={_LETTER})", r"['’](?=\d)"),
]


def fit_tokenizer(lang: str, sentences: Iterable[Sentence]) -> Language:
    """A blank pipeline. Languages that spaCy cuts with another library keep their tokenizer."""
    nlp: Any = spacy.blank(lang)
    if type(nlp.tokenizer) is not Tokenizer:
        return nlp
    chunks = Counter(chunk for own in sentences for chunk in _chunks(own, nlp.tokenizer))
    commonest = dict(chunks.most_common(_MAX_CHUNKS))
    # No candidate touches a word of letters alone.
    mixed = {chunk: n for chunk, n in commonest.items() if chunk[1:] or not chunk[0].isalpha()}
    rules: list[Rule] = []
    for offered, judges, least in ((_SHORTCUTS, commonest, 0), (_CANDIDATES, mixed, _MIN_GAIN)):
        errors = _count_errors(nlp.tokenizer, judges)
        for rule in offered:
            tokenizer = _build(nlp, [*rules, rule])
            if errors - (left := _count_errors(tokenizer, judges)) >= least:
                rules, errors, nlp.tokenizer = [*rules, rule], left, tokenizer
    for tokens in list(_exceptions(chunks, nlp.tokenizer)):
        nlp.tokenizer.add_special_case("".join(tokens), [{"ORTH": token} for token in tokens])
    return nlp


def _build(nlp: Language, rules: Sequence[Rule]) -> Tokenizer:
    def pattern(place: str, stock: Any) -> str:
        own = [rule for rule in rules if rule.place == place]
        bans = "".join(f"(?!{rule.pattern})" for rule in own if not rule.splits)
        choices = [*(rule.pattern for rule in own if rule.splits), *filter(str.strip, stock or [])]
        return f"{bans}(?:{'|'.join(choices) or '(?!)'})"

    defaults = nlp.Defaults
    whole = [re.compile(rule.pattern).match for rule in rules if rule.place == "token"]
    return Tokenizer(
        nlp.vocab,
        defaults.tokenizer_exceptions,
        re.compile(f"^{pattern('prefix', defaults.prefixes)}").search,
        re.compile(f"{pattern('suffix', defaults.suffixes)}$").search,
        re.compile(pattern("infix", defaults.infixes)).finditer,
        defaults.token_match or next(iter(whole), None),
        defaults.url_match,
    )


def _chunks(sentence: Sentence, stock: Tokenizer) -> Iterator[Chunk]:
    """A multiword token stays whole, unless spaCy already cuts it into as many words."""
    marked = ""
    for token in sentence.tokens:
        cut = _cut(stock, token.form) if len(token.words) > 1 else ()
        marked += "\0".join(cut if len(cut) == len(token.words) else [token.form])
        marked += " " if token.space_after else "\0"
    return (tuple(filter(None, chunk.split("\0"))) for chunk in marked.rstrip("\0").split())


def _cut(tokenizer: Tokenizer, text: str) -> Chunk:
    return tuple(token.text for token in tokenizer(text))


def _count_errors(tokenizer: Tokenizer, chunks: dict[Chunk, int]) -> int:
    """Tokens that only the treebank has, and tokens that only the tokenizer makes."""
    cuts = ((chunk, _cut(tokenizer, "".join(chunk))) for chunk in chunks)
    return sum(chunks[gold] * len(_spans(gold) ^ _spans(own)) for gold, own in cuts if own != gold)


def _spans(tokens: Chunk) -> set[tuple[int, int]]:
    return set(pairwise(accumulate(map(len, tokens), initial=0)))


def _exceptions(chunks: Counter[Chunk], tokenizer: Tokenizer) -> Iterator[Chunk]:
    """Strings that the treebank often, and nearly always, cuts otherwise than the rules do."""
    votes: dict[str, Counter[Chunk]] = defaultdict(Counter)
    for chunk, count in chunks.items():
        for start in range(len(chunk)):
            for end in range(start + 1, min(start + 3, len(chunk)) + 1):
                votes["".join(chunk[start:end])][chunk[start:end]] += count
    for text in sorted(filter(_EXCEPTION.fullmatch, votes)):
        [(tokens, count)] = votes[text].most_common(1)
        if count >= max(_MIN_COUNT, 0.75 * votes[text].total()) and _cut(tokenizer, text) != tokens:
            yield tokens

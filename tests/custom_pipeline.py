"""A team's own code: a tokenizer, a private tag set, and a segmenter that only marks starts."""

import re

import spacy
from spacy.language import Language
from spacy.tokens import Doc

# Keeps hyphenated words and product codes whole, and splits "-mente" off, as UD doesn't.
TOKEN = re.compile(r"(\w+(?=mente\b)|\w+(?:[-/]\w+)*|\S|\s+)( ?)")


class TeamTokenizer:
    def __init__(self, vocab):
        self.vocab = vocab

    def __call__(self, text):
        found = TOKEN.findall(text)
        return Doc(self.vocab, [word for word, _ in found], [bool(space) for _, space in found])

    def to_disk(self, path, **settings):
        pass

    def from_disk(self, path, **settings):
        return self


@spacy.registry.tokenizers("team_tokenizer")
def create_tokenizer():
    return lambda nlp: TeamTokenizer(nlp.vocab)


@Language.component("team_tagger")
def team_tagger(doc):
    for token in doc:
        token.tag_ = "FUN" if token.is_stop else "SIGN" if token.is_punct else "LEX"
        token.lemma_ = token.lower_.removesuffix("s")
        if token.i and doc[token.i - 1].text in (".", ";"):
            token.is_sent_start = True
    return doc


def make_pipeline(lang="es"):
    nlp = spacy.blank(lang, config={"nlp": {"tokenizer": {"@tokenizers": "team_tokenizer"}}})
    nlp.add_pipe("team_tagger")
    nlp.add_pipe("entity_ruler").add_patterns(
        [{"label": "CODE", "pattern": [{"TEXT": {"REGEX": r"^[A-Z]+-\d+$"}}]}]
    )
    return nlp

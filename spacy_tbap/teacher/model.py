"""The Thinc model of `tbap_parser`: any tok2vec layer, then the torch network."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy
import safetensors.torch
import srsly
import torch
from numpy.typing import NDArray
from spacy.tokens import Doc
from thinc.api import Model, Optimizer, Shim, get_torch_default_device, torch2xp, xp2torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from ..treebank.docs import TAG_NAMES
from .batching import length_groups
from .decoding import best_tree
from .network import BiaffineNetwork
from .optimizer import update_weights

MISSING = -1
# Tags are hashed, so a tag that training never saw needs no table of its own.
_TAG_ROWS = {"upos": 127, "xpos": 2003, "morph": 8191, "lemma": 20011}
_PADDED_WORDS = 1024  # in one call of the network
_MAX_LOG_ODDS = 30.0


@dataclass
class Batch:
    """Docs, and their words (tokens without the whitespace) counted through all sentences."""

    docs: list[Doc]
    rows: NDArray  # for each word, its place among the tokens of all docs
    lengths: list[int]  # words in each sentence
    # To predict: for each label, the one to give in its place, or MISSING to rule it out.
    label_map: NDArray | None = None
    # To learn: each word's head within its sentence and its label, or MISSING.
    heads: NDArray | None = None
    labels: NDArray | None = None


@dataclass
class Arcs:
    """One entry for each word of a Batch."""

    heads: NDArray
    labels: NDArray
    head_log_odds: NDArray
    label_log_odds: NDArray


def build_parser_model(tok2vec: Model, tags: Sequence[str], **settings: Any) -> Model:
    """A model from a Batch to its Arcs or, in training, to its loss."""
    settings["tag_rows"] = [_TAG_ROWS[tag] for tag in tags]
    return Model(
        "biaffine_parser",
        _forward,
        init=_init,
        layers=[tok2vec],
        refs={"tok2vec": tok2vec},
        shims=[ParserShim(None, settings)],
        dims={"nO": None},
        attrs={"tags": list(tags)},
    )


def _init(model: Model, X: list[Doc] | None = None, Y: None = None) -> None:
    tok2vec = model.get_ref("tok2vec")
    tok2vec.initialize(X=X)
    shim: Any = model.shims[0]
    shim.cfg.update(input_width=tok2vec.predict(X)[0].shape[1], n_labels=model.get_dim("nO"))
    shim.build()


def _forward(model: Model, batch: Batch, is_train: bool) -> tuple[Arcs | float, Callable]:
    shim: Any = model.shims[0]
    device = get_torch_default_device()
    by_doc, backprop_tok2vec = model.get_ref("tok2vec")(batch.docs, is_train)
    tokens = xp2torch(model.ops.xp.concatenate([v for v in by_doc if len(v)]), device=device)
    tags = torch.as_tensor(_tag_ids(batch.docs, model.attrs["tags"]), device=device)
    if not is_train:
        return shim.parse(tokens, tags, batch), lambda _: None
    loss = shim.loss(tokens.requires_grad_(), tags, batch)

    def backprop(d_loss: float) -> None:
        (loss * d_loss).backward()
        assert tokens.grad is not None
        cuts = numpy.cumsum([len(doc) for doc in batch.docs])[:-1]
        backprop_tok2vec(model.ops.xp.split(torch2xp(tokens.grad), cuts))

    return loss.item(), backprop


def _tag_ids(docs: list[Doc], tags: list[str]) -> NDArray:
    ids = numpy.zeros((sum(map(len, docs)), len(tags)), dtype="int64")
    for column, tag in enumerate(tags):
        attr, rows = TAG_NAMES[tag], _TAG_ROWS[tag]
        ids[:, column] = numpy.concatenate([doc.to_array(attr) for doc in docs]) % rows
    return ids


class ParserShim(Shim):
    """Runs the network on sentences of similar length, and saves it without pickle."""

    def build(self) -> None:
        self._model = BiaffineNetwork(**self.cfg).to(get_torch_default_device())

    def _score_arcs(
        self, tokens: Tensor, tags: Tensor, batch: Batch
    ) -> Iterator[tuple[NDArray, NDArray, Tensor, Tensor]]:
        """For each group of sentences: lengths, [B, T] word numbers, states and arc scores."""
        all_lengths = numpy.array(batch.lengths)
        starts = all_lengths.cumsum() - all_lengths
        for group in length_groups(batch.lengths, _PADDED_WORDS):
            lengths = all_lengths[group]
            positions = numpy.arange(lengths.max())
            words = numpy.where(positions < lengths[:, None], starts[group, None] + positions, -1)
            rows = torch.as_tensor(batch.rows[words], device=tokens.device)
            states = self._model.encode(tokens[rows], tags[rows], torch.as_tensor(lengths))
            is_word = torch.as_tensor(words >= 0, device=tokens.device)
            yield lengths, words, states, self._model.score_arcs(states, is_word)

    def loss(self, tokens: Tensor, tags: Tensor, batch: Batch) -> Tensor:
        """Cross-entropy of heads and labels, averaged over the words whose head is known."""
        assert batch.heads is not None and batch.labels is not None
        self._model.train()
        total = tokens[:0].sum()
        for _, words, states, arc_scores in self._score_arcs(tokens, tags, batch):
            sentence, word = numpy.nonzero((words >= 0) & (batch.heads[words] != MISSING))
            heads, labels = (
                torch.as_tensor(gold[words[sentence, word]], device=tokens.device)
                for gold in (batch.heads, batch.labels)
            )
            label_scores = self._model.score_labels(states[sentence, word], states[sentence, heads])
            total = total + cross_entropy(arc_scores[sentence, word], heads, reduction="sum")
            total = total + cross_entropy(
                label_scores, labels, reduction="sum", ignore_index=MISSING
            )
        return total / max(1, (batch.heads != MISSING).sum())

    @torch.no_grad()
    def parse(self, tokens: Tensor, tags: Tensor, batch: Batch) -> Arcs:
        assert batch.label_map is not None
        self._model.eval()
        size = len(batch.rows)
        arcs = Arcs(*(numpy.zeros(size, dtype) for dtype in ("int64", "int64", "f", "f")))
        for lengths, words, states, arc_scores in self._score_arcs(tokens, tags, batch):
            matrices = arc_scores.cpu().numpy()
            heads = numpy.concatenate([best_tree(m[:n, :n]) for m, n in zip(matrices, lengths)])
            sentence, word = numpy.nonzero(words >= 0)
            label_scores = self._model.score_labels(states[sentence, word], states[sentence, heads])
            label_scores = _fold_labels(label_scores.cpu(), batch.label_map)
            labels = label_scores.argmax(dim=1).numpy()
            found = words[sentence, word]
            arcs.heads[found], arcs.labels[found] = heads, labels
            arcs.head_log_odds[found] = _log_odds(arc_scores[sentence, word].cpu(), heads)
            arcs.label_log_odds[found] = numpy.where(
                heads == word, _MAX_LOG_ODDS, _log_odds(label_scores, labels)
            )
        return arcs

    def finish_update(self, optimizer: Optimizer) -> None:
        update_weights(self._model, self._model, optimizer, owner=self.id)

    def to_device(self, device_type: str, device_id: int) -> None:
        self._model.to("cpu" if device_type == "cpu" else f"cuda:{device_id}")

    def to_bytes(self) -> bytes:
        state = self._model.state_dict() if self._model is not None else {}
        # A GPU keeps an LSTM's weights in one block, and safetensors wants them apart.
        weights = safetensors.torch.save({name: t.cpu().clone() for name, t in state.items()})
        return srsly.msgpack_dumps({"settings": self.cfg, "weights": weights})

    def from_bytes(self, data: bytes) -> "ParserShim":
        saved: Any = srsly.msgpack_loads(data)
        self.cfg = saved["settings"]
        if state := safetensors.torch.load(saved["weights"]):
            self.build()
            self._model.load_state_dict(state)
        return self


def _fold_labels(scores: Tensor, label_map: NDArray) -> Tensor:
    """Move each label's probability to the label that is given in its place."""
    folded = torch.full_like(scores, -torch.inf)
    for label, target in enumerate(label_map.tolist()):
        if target != MISSING:
            folded[:, target] = torch.logaddexp(folded[:, target], scores[:, label])
    return folded


def _log_odds(scores: Tensor, chosen: NDArray) -> NDArray:
    """Of each row's choice against the rest. Unlike probabilities, these don't round to 1."""
    index = torch.as_tensor(chosen)[:, None]
    rest = scores.scatter(1, index, -torch.inf).logsumexp(dim=1)
    return (scores.gather(1, index)[:, 0] - rest).clamp(-_MAX_LOG_ODDS, _MAX_LOG_ODDS).numpy()

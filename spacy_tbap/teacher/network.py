"""The paper's Figure 1, from the merged word vectors upwards."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from .dropout import ByteDropout

TAG_WIDTH = 64
# Signed distances share a score between these bounds: -1, 0 and 1 each have their own.
_DISTANCE_BOUNDS = (-24, -16, -11, -8, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 7, 10, 15, 23)


class BiaffineNetwork(nn.Module):
    """Fully connected layer, BiLSTM, and the deep biaffine scorers of Dozat and Manning.

    Shapes use B sentences of up to T words. A root is scored as its own head.
    """

    def __init__(
        self,
        *,
        input_width: int,
        tag_rows: Sequence[int],
        n_labels: int,
        width: int,
        lstm_depth: int,
        arc_width: int,
        label_width: int,
        dropout: float,
        distance: bool,
    ) -> None:
        super().__init__()
        self.dropout = ByteDropout(dropout)
        self.norm = nn.LayerNorm(input_width)
        self.tag_embeddings = nn.ModuleList(nn.Embedding(rows, TAG_WIDTH) for rows in tag_rows)
        self.fully_connected = nn.Linear(input_width + TAG_WIDTH * len(tag_rows), width)
        self.lstms = nn.ModuleList(
            nn.LSTM(width, width // 2, batch_first=True, bidirectional=True)
            for _ in range(lstm_depth)
        )

        def projection(size: int) -> nn.Module:
            return nn.Sequential(nn.Linear(width, size), nn.LeakyReLU(0.1), ByteDropout(dropout))

        self.arc_dependent, self.arc_head = projection(arc_width), projection(arc_width)
        self.arc_biaffine = _zeroed(nn.Linear(arc_width, arc_width))
        self.arc_root = _zeroed(nn.Linear(arc_width, 1))
        self.arc_distance = (
            _zeroed(nn.Linear(arc_width, len(_DISTANCE_BOUNDS) + 1)) if distance else None
        )
        self.label_dependent, self.label_head = projection(label_width), projection(label_width)
        self.label_bilinear = _zeroed(nn.Linear(label_width, n_labels * label_width, bias=False))
        self.label_linear = _zeroed(nn.Linear(2 * label_width, n_labels))

    def encode(self, vectors: Tensor, tags: Tensor, lengths: Tensor) -> Tensor:
        """[B, T, input_width] vectors and [B, T, features] tag ids to [B, T, width] states."""
        embedded = [embed(tags[..., i]) for i, embed in enumerate(self.tag_embeddings)]
        inputs = torch.cat([self.norm(vectors), *embedded], dim=-1)
        states = self.fully_connected(self.dropout(inputs))
        for lstm in self.lstms:
            packed = pack_padded_sequence(
                self.dropout(states), lengths, batch_first=True, enforce_sorted=False
            )
            states = states + pad_packed_sequence(lstm(packed)[0], batch_first=True)[0]
        return self.dropout(states)

    def score_arcs(self, states: Tensor, is_word: Tensor) -> Tensor:
        """[B, T dependents, T heads]. `is_word` is [B, T], and false for padding."""
        dependents, heads = self.arc_dependent(states), self.arc_head(states)
        scores = self.arc_biaffine(dependents) @ heads.transpose(1, 2)
        positions = torch.arange(states.shape[1], device=states.device)
        offsets = positions[None, :] - positions[:, None]
        if self.arc_distance is not None:
            # Each word says how far, and to which side, it expects its head.
            buckets = torch.bucketize(offsets, positions.new_tensor(_DISTANCE_BOUNDS))
            scores = scores + self.arc_distance(dependents).gather(2, buckets.expand_as(scores))
        scores = torch.where(offsets == 0, self.arc_root(dependents), scores)
        return scores.masked_fill(~is_word[:, None, :], -torch.inf)

    def score_labels(self, dependent_states: Tensor, head_states: Tensor) -> Tensor:
        """[arcs, n_labels], for only the arcs whose two [arcs, width] ends are given."""
        dependents, heads = self.label_dependent(dependent_states), self.label_head(head_states)
        by_label = self.label_bilinear(dependents).unflatten(1, (-1, heads.shape[1]))
        bilinear = (by_label @ heads[:, :, None]).squeeze(2)
        return bilinear + self.label_linear(torch.cat([dependents, heads], dim=1))


def _zeroed(layer: nn.Linear) -> nn.Linear:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer

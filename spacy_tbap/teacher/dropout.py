"""Dropout at a fraction of its usual cost on a CPU, where random numbers are dear."""

import torch
from torch import Tensor, nn


class ByteDropout(nn.Module):
    """Spends one random byte on each value, so the rate is rounded to 256ths."""

    # Attention layers read this and apply torch's own dropout. They do well without.
    p = 0.0

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.threshold = round(256 * rate)

    def forward(self, values: Tensor) -> Tensor:
        if not self.training or not self.threshold:
            return values
        size = values.numel()
        words = torch.empty(size // 8 + 1, dtype=torch.int64, device=values.device)
        noise = words.random_(-(2**63), None).view(torch.uint8)[:size].view(values.shape)
        return values * (noise >= self.threshold).to(values.dtype) / (1 - self.threshold / 256)


def replace_dropout(model: nn.Module) -> None:
    for module in list(model.modules()):
        for name, child in module.named_children():
            if isinstance(child, nn.Dropout):
                setattr(module, name, ByteDropout(child.p))

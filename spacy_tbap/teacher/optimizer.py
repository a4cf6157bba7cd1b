"""Torch's fused AdamW, driven by a Thinc optimizer, whose own Adam is ten times slower."""

from typing import Any

import torch
from thinc.api import Optimizer, torch2xp, xp2torch
from torch.optim.adamw import adamw


@torch.no_grad()
def update_weights(
    master: torch.nn.Module,
    working: torch.nn.Module,
    optimizer: Optimizer,
    *,
    owner: int,
    learn_rate_factor: float = 1.0,
) -> None:
    """Step the float32 `master` along the gradients of `working`, itself or its bfloat16 copy.

    The moments live in `optimizer`, so that a checkpoint of it has them.
    """
    updates = [
        ((owner, name), weights, copy, copy.grad)
        for (name, weights), copy in zip(master.named_parameters(), working.parameters())
        if copy.grad is not None
    ]
    if not updates:
        return
    # The fused kernel divides by this as it goes, which saves clipping its own pass over memory.
    overshoot = None
    if optimizer.grad_clip:
        norm = torch.nn.utils.get_total_norm([gradient for *_, gradient in updates]).float()
        overshoot = (norm / optimizer.grad_clip).clamp(min=1)
    # A CPU converts each tensor while it is in the cache. A GPU waits longer for calls than memory.
    for group in [updates] if updates[0][1].is_cuda else zip(updates):
        keys, weights, _, gradients = zip(*group)
        adamw(
            list(weights),
            [gradient.float() for gradient in gradients],
            [_moment(optimizer.mom1, *pair) for pair in zip(keys, weights)],
            [_moment(optimizer.mom2, *pair) for pair in zip(keys, weights)],
            [],
            list(weights[0].new_tensor([optimizer.nr_update[key] for key in keys])),
            fused=True,
            grad_scale=overshoot,
            amsgrad=False,
            beta1=optimizer.b1,
            beta2=optimizer.b2,
            lr=optimizer.learn_rate * learn_rate_factor,
            weight_decay=optimizer.L2,
            eps=optimizer.eps,
            maximize=False,
        )
        for key, own, copy, gradient in group:
            optimizer.nr_update[key] += 1
            copy.copy_(own)
            gradient.zero_()


def _moment(moments: dict[Any, Any], key: tuple[int, str], weights: torch.Tensor) -> torch.Tensor:
    if key not in moments:
        moments[key] = torch2xp(torch.zeros_like(weights))
    return xp2torch(moments[key], device=weights.device)

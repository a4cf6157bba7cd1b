"""Torch's fused AdamW, driven by a Thinc optimizer, whose own Adam is ten times slower."""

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
    # One tensor at a time, so that its conversions happen while it is in the cache.
    for key, weights, copy, gradient in updates:
        for moments in (optimizer.mom1, optimizer.mom2):
            if key not in moments:
                moments[key] = torch2xp(torch.zeros_like(weights))  # type: ignore[assignment]
        adamw(
            [weights],
            [gradient.float()],
            [xp2torch(optimizer.mom1[key], device=weights.device)],
            [xp2torch(optimizer.mom2[key], device=weights.device)],
            [],
            [weights.new_tensor(optimizer.nr_update[key])],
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
        optimizer.nr_update[key] += 1
        copy.copy_(weights)
        gradient.zero_()

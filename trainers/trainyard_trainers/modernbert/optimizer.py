"""AdamW and its schedule."""

import torch

from trainyard.api.trainers.modernbert import Modernbert


def adamw(model: torch.nn.Module) -> torch.optim.AdamW:
    """Return AdamW with two groups: the matrices, and then the biases and norms, which do not decay."""
    weights = list(model.parameters())
    groups = [{"params": [weight for weight in weights if (weight.ndim > 1) == decays]} for decays in (True, False)]
    return torch.optim.AdamW(groups, weight_decay=0, fused=True)


def learning_rate(parameters: Modernbert, step: int, last_step: int) -> float:
    """Return a step's rate, which rises over the warm-up and then falls. Steps count from 1, and no rate is zero."""
    warmup = parameters.warmup_steps
    share = step / warmup if step <= warmup else (last_step - step + 1) / (last_step - warmup)
    return parameters.learning_rate * share


def update(optimizer: torch.optim.AdamW, parameters: Modernbert, rate: float) -> None:
    """Apply the gradients and clear them."""
    # A checkpoint brings the settings that it was taken with, but the job's own settings must win.
    matrices, others = optimizer.param_groups
    matrices.update(lr=rate, weight_decay=parameters.weight_decay)
    others.update(lr=rate)
    if parameters.max_gradient_norm:
        torch.nn.utils.clip_grad_norm_(matrices["params"] + others["params"], parameters.max_gradient_norm)
    optimizer.step()
    optimizer.zero_grad()

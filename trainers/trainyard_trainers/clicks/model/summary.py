"""The model, as the log shows it at the start."""

import torch

from trainyard_trainers.clicks.model.tables import Tables


def summary(tables: Tables, network: torch.nn.Module) -> str:
    lines = [("layer", "shape", "parameters")]
    for rank in sorted(set(tables.owners)):
        sizes = [size for size, owner in zip(tables.sizes, tables.owners, strict=True) if owner == rank]
        shape = f"{sum(sizes):,} x {tables.width}"
        lines.append((f"{len(sizes)} table(s) on rank {rank}", shape, f"{sum(sizes) * tables.width:,}"))
    for name, layer in network.named_modules():
        if count := sum(weight.numel() for weight in layer.parameters(recurse=False)):
            lines.append((name, layer.extra_repr(), f"{count:,}"))
    lines.append(("all tables", "", f"{tables.offsets[-1] * tables.width:,}"))
    lines.append(("all dense layers", "", f"{sum(weight.numel() for weight in network.parameters()):,}"))
    return "\n".join(f"  {name:<26} {shape:>20} {count:>16}" for name, shape, count in lines)

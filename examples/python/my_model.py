"""For `flopcast measure DIR --function examples/python/my_model.py:encoder`."""

from typing import Any

import torch


def encoder() -> tuple[Any, tuple[Any, ...]]:
    layer = torch.nn.Sequential(
        torch.nn.LayerNorm(512),
        torch.nn.Linear(512, 2048),
        torch.nn.GELU(),
        torch.nn.Linear(2048, 512),
    )
    return layer, (torch.randn(4, 128, 512),)

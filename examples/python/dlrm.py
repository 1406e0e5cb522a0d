"""A recommender whose 26 embedding tables hold 50 GiB: which chips hold it, and what bounds it?"""

import itertools
from typing import Any

import torch
from torch import nn

import flopcast

TABLES, ROWS, WIDTH, LOOKUPS, BATCH = 26, 4_000_000, 128, 20, 8192


def mlp(*widths: int) -> Any:
    layers = ((nn.Linear(a, b), nn.ReLU()) for a, b in itertools.pairwise(widths))
    return nn.Sequential(*itertools.chain(*layers))


class DLRM(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.EmbeddingBag(ROWS, WIDTH, mode="sum") for _ in range(TABLES))
        self.bottom = mlp(13, 512, 256, WIDTH)
        self.top = mlp(WIDTH + TABLES * (TABLES + 1) // 2, 1024, 1024, 512, 256)
        self.click = nn.Linear(256, 1)

    def forward(self, dense: Any, sparse: Any) -> Any:
        summary = self.bottom(dense)
        bags = [table(ids) for table, ids in zip(self.tables, sparse)]
        features = torch.stack([summary, *bags], 1)
        rows, columns = torch.tril_indices(TABLES + 1, TABLES + 1, -1)
        pairs = (features @ features.mT)[:, rows, columns]
        return self.click(self.top(torch.cat([summary, pairs], 1))).sigmoid()


with torch.device("meta"):
    model = DLRM()
    inputs = torch.empty(BATCH, 13), torch.empty(TABLES, BATCH, LOOKUPS, dtype=torch.int64)

print(flopcast.profile(flopcast.from_torch(model, inputs), ["tpu-v5p", "tpu-v6e", "h100-sxm"]))

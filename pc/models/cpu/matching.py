"""Matching cells between maps. Only the winners have a gradient, so only they are kept."""

from typing import Any

import numpy as np
import torch
from numpy import ndarray
from torch import Tensor
from torch.autograd.function import once_differentiable

from pc.models.cpu.loops import compiled

_CHUNK_FLOATS = 300_000  # so that the products are read from cache


class _BestMatches(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, queries: Tensor, others: Tensor, costs: Tensor) -> Tensor:
        queries, others, cells = queries.contiguous(), others.contiguous(), len(costs)
        sums = queries.new_empty(len(queries), len(others))
        winners = torch.empty(*sums.shape, 2, cells, dtype=torch.int32)
        rows = max(1, _CHUNK_FLOATS // (len(others) * cells**2))
        for part, *results in zip(queries.split(rows), sums.split(rows), winners.split(rows), strict=True):
            products = part.flatten(0, 1) @ others.flatten(0, 1).T
            _forward(cells, products.view(len(part), cells, -1, cells), costs.contiguous(), *results)
        ctx.save_for_backward(queries, others, winners)
        return sums

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        queries, others, winners = ctx.saved_tensors
        for_queries, for_others = torch.zeros_like(queries), torch.zeros_like(others)
        _backward(queries.shape[2], queries, others, winners, gradient.contiguous(), for_queries, for_others)
        return for_queries, for_others, None


best_matches = _BestMatches.apply


@compiled
def _forward(cells: int, products: ndarray, costs: ndarray, sums: ndarray, winners: ndarray) -> None:
    """`winners` are the other's cell for each of the query's, and then the reverse."""
    values, best = np.empty((cells, cells), sums.dtype), np.empty((2, cells), sums.dtype)
    for query, other in np.ndindex(sums.shape):
        chosen = winners[query, other]
        for i in range(cells):
            for j in range(cells):
                values[i, j] = products[query, i, other, j] - costs[i, j]
        best[0], best[1], chosen[:] = values[:, 0], values[0], 0
        for i in range(1, cells):
            for j in range(cells):
                chosen[0, j] = i if values[j, i] > best[0, j] else chosen[0, j]
                best[0, j] = max(values[j, i], best[0, j])
            for j in range(cells):
                chosen[1, j] = i if values[i, j] > best[1, j] else chosen[1, j]
                best[1, j] = max(values[i, j], best[1, j])
        # `max` can lose a NaN, and a model that has diverged must show it.
        sums[query, other] = best.sum() + 0 * values.sum()


@compiled
def _backward(
    channels: int,
    queries: ndarray,
    others: ndarray,
    winners: ndarray,
    gradient: ndarray,
    for_queries: ndarray,
    for_others: ndarray,
) -> None:
    for query, other, way, cell in np.ndindex(winners.shape):
        partner, share = winners[query, other, way, cell], gradient[query, other]
        i, j = (cell, partner) if way == 0 else (partner, cell)
        for c in range(channels):
            for_queries[query, i, c] += share * others[other, j, c]
        for c in range(channels):
            for_others[other, j, c] += share * queries[query, i, c]

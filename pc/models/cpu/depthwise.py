"""Depthwise convolution of small maps, where most taps fall on padding and torch's gradient crawls."""

from typing import Any

import torch
from numpy import ndarray
from torch import Tensor
from torch.autograd.function import once_differentiable

from pc.models.cpu.loops import compiled


def depthwise(x: Tensor, filters: Tensor, stride: int) -> Tensor:
    """(image, height, width, channel) by (side, side, channel), padded by half the odd side."""
    return _Depthwise.apply(x.contiguous(), filters.contiguous(), stride)


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, filters: Tensor, stride: int) -> Tensor:
        count, height, width, channels = x.shape
        output = x.new_zeros(count, -(-height // stride), -(-width // stride), channels)
        _forward(stride, x, filters, output)
        ctx.save_for_backward(x, filters)
        ctx.stride = stride
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        gradients = [torch.zeros_like(saved) for saved in ctx.saved_tensors]
        _backward(ctx.stride, *ctx.saved_tensors, gradient.contiguous(), *gradients)
        return (*gradients, None)


@compiled
def _forward(stride: int, x: ndarray, filters: ndarray, output: ndarray) -> None:
    side = len(filters)
    for image in range(len(x)):
        for row in range(output.shape[1]):
            top = row * stride - side // 2
            for column in range(output.shape[2]):
                left, sums = column * stride - side // 2, output[image, row, column]
                for i in range(max(0, -top), min(side, x.shape[1] - top)):
                    for j in range(max(0, -left), min(side, x.shape[2] - left)):
                        pixel, tap = x[image, top + i, left + j], filters[i, j]
                        for c in range(len(sums)):
                            sums[c] += pixel[c] * tap[c]


@compiled
def _backward(
    stride: int, x: ndarray, filters: ndarray, gradient: ndarray, for_x: ndarray, for_filters: ndarray
) -> None:
    side = len(filters)
    for image in range(len(x)):
        for row in range(gradient.shape[1]):
            top = row * stride - side // 2
            for column in range(gradient.shape[2]):
                left, above = column * stride - side // 2, gradient[image, row, column]
                for i in range(max(0, -top), min(side, x.shape[1] - top)):
                    for j in range(max(0, -left), min(side, x.shape[2] - left)):
                        pixel, tap = x[image, top + i, left + j], filters[i, j]
                        for_pixel, for_tap = for_x[image, top + i, left + j], for_filters[i, j]
                        for c in range(len(above)):
                            for_pixel[c] += above[c] * tap[c]
                        for c in range(len(above)):
                            for_tap[c] += above[c] * pixel[c]

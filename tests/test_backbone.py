import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from reference import plain_backbone
from samples import assert_same, shaken_weights, small
from torch.nn import functional as F

from pc.models import conv4, kernels, winograd

# Both of the paper's sizes, and one that leaves ragged tiles. The CPU kernels tile and chunk all three.
SIZES = [(22, (28, 28, 1)), (4, (84, 84, 3)), (9, (39, 50, 3))]


@pytest.mark.parametrize("kernel_set", [kernels.CPU, kernels.PLAIN], ids=["cpu", "plain"])
@pytest.mark.parametrize(("count", "shape"), SIZES)
@pytest.mark.parametrize("case", ["usual", "negative scales", "some blank", "all blank"])
def test_equals_a_plain_sequential(kernel_set, count, shape, case):
    assert winograd.best_tile(count, shape[0] // 2, shape[1] // 2, 40)
    torch.manual_seed(0)
    weights = shaken_weights(small("protonet", "backbone.filters=40"), shape)
    images = torch.rand(count, shape[2], *shape[:2], dtype=torch.float64)
    if case == "negative scales":
        weights["norm.scale"].data[..., ::2] *= -1
    if "blank" in case:
        images[:: 1 if case == "all blank" else 2] = 0
    plain = plain_backbone(weights)
    if case == "usual":
        for conv in plain[:-1:4]:  # MAML++ has biases here, and batch norm cancels them
            conv.bias = torch.nn.Parameter(torch.randn(40, dtype=torch.float64))

    found, expected = conv4.features(weights, 0, conv4.patches(images), kernel_set)[0], plain(images)
    assert_same(found, expected)

    direction = torch.randn_like(found)
    found.backward(direction)
    expected.backward(direction)
    for block in range(4):
        conv, norm = plain[4 * block], plain[4 * block + 1]
        assert_same(weights[f"conv.{block}"].grad, conv.weight.grad.permute(2, 3, 1, 0))
        assert_same(weights["norm.scale"].grad[0, block], norm.weight.grad)
        assert_same(weights["norm.shift"].grad[0, block], norm.bias.grad)


@pytest.mark.parametrize(("count", "shape"), SIZES)
def test_float32_keeps_four_digits(count, shape):
    torch.manual_seed(0)
    weights = shaken_weights(small("protonet", "backbone.filters=48"), shape)
    images = torch.rand(count, shape[2], *shape[:2])
    single = {name: value.float() for name, value in weights.items()}
    found, _ = conv4.features(single, 0, conv4.patches(images), kernels.CPU)
    expected = plain_backbone(weights)(images.double())
    assert (found - expected).norm() < 1e-4 * expected.norm()


@given(st.integers(1, 3), st.integers(1, 23), st.integers(1, 23), st.integers(2, 7))
def test_winograd_is_a_convolution(count, height, width, tile):
    torch.manual_seed(0)
    images, filters = torch.randn(count, height, width, 2).double(), torch.randn(3, 3, 2, 5).double()
    found = winograd.convolve(images, winograd.transform_filters(filters, tile), tile)
    expected = F.conv2d(images.permute(0, 3, 1, 2), filters.permute(3, 2, 0, 1), padding=1)
    assert_same(found, expected.permute(0, 2, 3, 1))

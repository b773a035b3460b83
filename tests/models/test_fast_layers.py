"""The CPU's fast layers beyond Conv4's, against their plain twins."""

import math

import torch
from hypothesis import given
from hypothesis import strategies as st
from pretrained_samples import PHOTO_SHAPE, efficientnet, imagenet_weights
from samples import assert_same, normal
from torch.nn import functional as F

from pc.models.cpu.depthwise import depthwise
from pc.models.cpu.kernels import CPU as CPU_KERNELS
from pc.models.network import Network
from pc.models.resnet import ResNet


def test_a_cell_that_is_not_a_number_is_not_lost_in_the_matching():
    queries = normal(0, 2, 6, 4)
    queries[0, 3, 1] = math.nan
    assert CPU_KERNELS.best_matches(
        queries, normal(1, 1, 6, 4), torch.zeros(6, 6).double()
    ).isnan().tolist() == [
        [True],
        [False],
    ]


def test_the_resnets_fast_layers_equal_the_plain_ones():
    fast, plain = (ResNet(1, 3, 64, fast).double() for fast in (True, False))
    fast.load_state_dict(plain.state_dict())
    images, weights = normal(0, 12, 1, 56, 56), normal(1, 12, 7 * 7 * 32)
    found, expected = fast(images), plain(images)
    assert_same(found, expected)
    gradients = (
        torch.autograd.grad(x, [*net.parameters()], weights) for x, net in ((found, fast), (expected, plain))
    )
    torch.testing.assert_close(*gradients, rtol=1e-6, atol=1e-6)


@given(st.integers(1, 7), st.integers(1, 7), st.sampled_from([1, 3, 5, 7]), st.integers(1, 2))
def test_the_depthwise_loops_equal_torchs_convolution(height, width, side, stride):
    generator = torch.Generator().manual_seed(0)
    x, filters = (
        torch.randn(shape, generator=generator, dtype=torch.float64, requires_grad=True)
        for shape in ((2, height, width, 3), (side, side, 3))
    )
    expected = F.conv2d(x.movedim(3, 1), filters.movedim(2, 0)[:, None], None, stride, side // 2, groups=3)
    results = [
        (output, *torch.autograd.grad(output.sin().sum(), [x, filters]))
        for output in (depthwise(x, filters, stride), expected.movedim(1, 3))
    ]
    assert_same(*results)


def test_the_tuned_network_trains_as_timms_does():
    images, results = torch.rand(6, 3, 32, 32, generator=torch.Generator().manual_seed(0)).double(), []
    for fast_layers in (True, False):
        backbone = Network(efficientnet().backbone, PHOTO_SHAPE, fast_layers, maps=False)
        weights = {name: value.double() for name, value in imagenet_weights().items()}
        parameters = [weights[name].requires_grad_() for name in backbone.trainable]
        output = backbone.features(weights, images, training=True)
        results.append((output, weights, torch.autograd.grad(output.sin().sum(), parameters)))
    torch.testing.assert_close(*results, rtol=1e-6, atol=1e-6)

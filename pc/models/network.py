"""A backbone that is a torch module: our ResNet, a pretrained one from timm, or a user's."""

# timm takes seconds to import.
__lazy_modules__ = ["pc.models.cpu.layers", "timm"]

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from types import MethodType
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel

from pc.config import own_code
from pc.config.settings import BackboneSettings, Settings
from pc.models.cpu.layers import folded, speed_up
from pc.models.kernels import Weights
from pc.models.modules import Functional
from pc.models.resnet import ResNet
from pc.models.running_statistics import KINDS, copy_for_task
from pc.util.errors import UserError

PREFIX = "backbone."
Shape = tuple[int, int, int]  # height, width, channels


def input_sides(settings: BackboneSettings, shape: Shape) -> tuple[int, int]:
    return (settings.size, settings.size) if settings.size else shape[:2]


def resized(images: Tensor, sides: tuple[int, int]) -> Tensor:
    return (
        images if images.shape[2:] == sides else F.interpolate(images, sides, mode="bicubic", antialias=True)
    )


def network(settings: Settings, shape: Shape) -> "Network":
    return _network(
        settings.backbone, shape, not settings.second_order, settings.head.maps, settings.own_code
    )


@cache
def _network(
    settings: BackboneSettings, shape: Shape, fast_layers: bool, maps: bool, own_code: str
) -> "Network":
    """Built once, and again if the user's code changes."""
    return Network(settings, shape, fast_layers, maps)


class Network:
    """With `maps`, its features are its last map by row, column and channel, as the ResNet's always are."""

    def __init__(self, settings: BackboneSettings, shape: Shape, fast_layers: bool, maps: bool) -> None:
        self.settings, self.shape, self.fast_layers, self.maps = settings, shape, fast_layers, maps
        self.sides = input_sides(settings, shape)
        self.function = Functional(self._build, PREFIX)
        module = self.function.module.eval()
        self.parts = self._tuned_parts(module)
        tuned_tensors = {id(value) for part in self.parts for value in part.parameters()}
        self.trainable = [
            name
            for name in self.function.parameters
            if id(module.get_parameter(name.removeprefix(PREFIX))) in tuned_tensors
        ]
        self.size, self.cells = self._output(module)
        if fast_layers and settings.timm:
            speed_up(module)

    def pretrained_weights(self, file: Path) -> Weights:
        return self.function.weights_of(self._build(pretrained=True, pretrained_cfg_overlay={"file": file}))

    def features(self, weights: Weights, images: Tensor, training: bool) -> Tensor:
        """In training, the parts that are tuned use the batch's statistics and update their running ones."""
        self.function.module.eval()
        for part in self.parts:
            part.train(training)
        return self._apply(lambda images: self.function(weights, images), images)

    def with_own_statistics(self, weights: Weights, images: Tensor) -> tuple[Tensor, Weights]:
        """As in training, but the batch's statistics are given back, and the running ones are left alone."""
        norms = {
            f"{PREFIX}{name}.": layer
            for name, layer in self.function.module.eval().named_modules()
            if isinstance(layer, nn.modules.batchnorm._BatchNorm) and layer.track_running_stats
        }
        tuned = {layer for part in self.parts for layer in part.modules()}
        statistics: Weights = {}
        usual = {layer: layer.momentum for layer in norms.values()}
        for name, layer in norms.items():
            layer.momentum, layer.training = 1.0, layer in tuned
            statistics |= {name + kind: copy_for_task(weights[name + kind], images) for kind in KINDS}
        try:
            # The fused kernels for attention have no second derivative.
            with nullcontext() if self.fast_layers else sdpa_kernel(SDPBackend.MATH):
                features = self._apply(lambda images: self.function(weights | statistics, images), images)
            return features, statistics
        finally:
            for layer, momentum in usual.items():
                layer.momentum = momentum

    def embedder(self, weights: Weights) -> Callable[[Tensor], Tensor]:
        """The features under weights that no longer change. Any number of threads may call it."""
        own = self.function.own(weights)
        module = copy.deepcopy(self.function.module).eval().requires_grad_(False)
        module.to(next(iter(weights.values()), torch.empty(0)).device).load_state_dict(own, strict=False)
        if self.settings.timm:
            probe = torch.rand(1, self.shape[2], *self.shape[:2], generator=torch.Generator().manual_seed(0))
            device = next(module.parameters()).device
            module = folded(module, lambda candidate: self._apply(candidate, probe.to(device)))
        return torch.no_grad()(lambda images: self._apply(module, images))

    def _build(self, **options: Any) -> nn.Module:
        if code := self.settings.code:
            with own_code.blamed_on(code):
                return own_code.load(code)((self.shape[2], *self.sides), **self.settings.options)
        if stages := self.settings.stages:
            return ResNet(self.shape[2], stages, self.settings.filters or 0, self.fast_layers)
        name = str(self.settings.timm)
        if name not in timm.list_pretrained(name):
            raise UserError(f"timm {timm.__version__} has no pretrained model '{name}'.")
        if timm.get_pretrained_cfg_value(name, "fixed_input_size"):
            options["img_size"] = self.sides
        model = timm.create_model(name, num_classes=0, **options)
        if self.maps:
            if not hasattr(model, "forward_intermediates"):
                raise UserError(f"timm's {name} gives no feature maps, which this method needs.")
            model.forward = MethodType(_last_map, model)
        return model

    @torch.no_grad()
    def _output(self, module: nn.Module) -> tuple[int, tuple[int, int]]:
        """The size of the features, and the rows and columns of the map that they are."""
        if self.settings.timm and not self.maps:
            return module.head_hidden_size, (1, 1)  # type: ignore[return-value]
        output = self._unflattened(module, torch.zeros(2, self.shape[2], *self.shape[:2]))
        if stages := self.settings.stages:
            return output[0].numel(), (self.sides[0] >> stages, self.sides[1] >> stages)
        return output[0].numel(), (output.shape[2], output.shape[3]) if self.maps else (1, 1)

    def _apply(self, module: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
        output = self._unflattened(module, images)
        return (output.movedim(1, 3) if self.maps and not self.settings.stages else output).flatten(1)

    def _unflattened(self, module: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
        images = resized(images, self.sides)
        if self.settings.stages:
            return module(images)
        if code := self.settings.code:
            with own_code.blamed_on(code):
                output = module(images)
                return output if self.maps and output.ndim == 4 else output.flatten(1)[:, :, None, None]
        facts = self.function.module.pretrained_cfg
        mean, std = (_by_channel(facts[name], images) for name in ("mean", "std"))
        images = (images.clamp(0, 1) - mean) / std  # a grey image becomes three channels here
        return module(images.movedim(1, 3).contiguous().movedim(3, 1))  # channels last, as vmap allows it

    def _tuned_parts(self, module: nn.Module) -> list[nn.Module]:
        tune = self.settings.tune
        if tune == "all":
            return [module]
        if tune == "none":
            return []
        blocks = [block for child in module.children() if _is_list(child) for block in _blocks(child)]
        if not blocks:
            raise UserError(
                f"{self.settings.name} has no nn.Sequential of blocks, so it cannot tune: {tune}."
            )
        return blocks if tune == "blocks" else blocks[-1:]


def _last_map(model: Any, images: Tensor) -> Tensor:
    return model.forward_intermediates(images, indices=1, norm=True, intermediates_only=True)[0]


def _by_channel(values: Sequence[float], like: Tensor) -> Tensor:
    """Filled in on the device, since a copy from the host cannot be part of a CUDA graph."""
    return torch.stack([torch.full((1, 1), value, dtype=like.dtype, device=like.device) for value in values])


def _blocks(module: nn.Module) -> Iterator[nn.Module]:
    if _is_list(module):
        for child in module.children():
            yield from _blocks(child)
    elif [*module.parameters()]:
        yield module


def _is_list(module: nn.Module) -> bool:
    return isinstance(module, nn.Sequential | nn.ModuleList)

"""A torch module (our ResNet, timm's or a user's) as a function of weights that are kept outside it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from pc.models.kernels import Weights
from pc.util.errors import UserError


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Modules draw from torch's global generator, which is left as it was."""
    with torch.random.fork_rng([torch.cuda.current_device()] if torch.cuda.is_initialized() else []):
        torch.manual_seed(seed)
        yield


def on_cpu_unbatched(x: Tensor) -> bool:
    """Tell whether the CPU's compiled loops can read the tensor, as they cannot under vmap."""
    return x.is_cpu and torch.func.debug_unwrap(x) is x


class Functional:
    """A call swaps the module's tensors for a moment, so only one thread may use it."""

    def __init__(self, build: Callable[[], Any], prefix: str) -> None:
        self.build, self.prefix = build, prefix
        with seeded(0):
            self.module = build()
        if not isinstance(self.module, nn.Module):
            raise UserError(f"`code` must name a torch.nn.Module, but gave a {type(self.module).__name__}.")
        for layer in self.module.modules():
            # With a momentum nothing reads the count, and vmap cannot update it.
            if isinstance(layer, nn.modules.batchnorm._NormBase) and layer.momentum is not None:
                layer.num_batches_tracked = None
        self.names = [*self.weights_of(self.module)]
        self.parameters = [prefix + name for name, p in self.module.named_parameters() if p.requires_grad]

    def weights_of(self, module: nn.Module) -> Weights:
        """Its parameters, and its buffers, such as running statistics."""
        tensors = dict(module.named_parameters()) | dict(module.named_buffers())
        return {
            self.prefix + name: value.detach().clone(memory_format=torch.contiguous_format)
            for name, value in tensors.items()
            if not name.endswith("num_batches_tracked")
        }

    def initial_weights(self, seed: int) -> Weights:
        with seeded(seed):
            return self.weights_of(self.build())

    def own(self, weights: Weights) -> Weights:
        return {name.removeprefix(self.prefix): weights[name] for name in self.names}

    def __call__(self, weights: Weights, *inputs: Tensor) -> Tensor:
        return torch.func.functional_call(self.module, self.own(weights), inputs)

    def call(self, method: str, weights: Weights, *inputs: Tensor) -> Tensor:
        """Call another of the module's methods. torch swaps tensors only around `forward`."""
        bound = getattr(self.module, method)
        caller = _Caller(self.module, bound)
        own = {f"module.{name}": value for name, value in self.own(weights).items()}
        return torch.func.functional_call(caller, own, inputs)


class _Caller(nn.Module):
    def __init__(self, module: nn.Module, method: Callable[..., Tensor]) -> None:
        super().__init__()
        self.module, self.method = module, method

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.method(*inputs)

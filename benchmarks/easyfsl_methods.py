"""easyfsl's methods, set up to compute what pc's do. The tests and the benchmark both use them.

Each override marks a place where easyfsl departs from the paper, or pc does. docs/baselines.md lists them.
"""

from collections.abc import Callable, Mapping
from typing import Any

import torch
from easyfsl import methods
from easyfsl.modules import MultiHeadAttention
from torch import Tensor, nn
from torch.nn import functional as F

from pc.methods.learner import BASE_MEAN
from pc.models.kernels import Weights

Options = Mapping[str, Any]
Peer = methods.FewShotClassifier


class _SimpleShot(methods.SimpleShot):
    def cosine_distance_to_prototypes(self, samples: Tensor) -> Tensor:
        return self.l2_distance_to_prototypes(samples)


class _TIM(methods.TIM):
    def cosine_distance_to_prototypes(self, samples: Tensor) -> Tensor:
        return samples @ self.prototypes.T - self.prototypes.square().sum(1) / 2


class _TransductiveFinetuning(methods.TransductiveFinetuning):
    def process_support_set(self, support_images: Tensor, support_labels: Tensor) -> None:
        super().process_support_set(support_images, support_labels)
        self.prototypes = F.normalize(self.prototypes)

    def l2_distance_to_prototypes(self, samples: Tensor) -> Tensor:
        return samples @ self.prototypes.T


class _PTMAP(methods.PTMAP):
    def compute_features(self, images: Tensor) -> Tensor:
        powers = F.normalize(images.abs().pow(self.power_factor) * images.sign())
        return F.normalize(powers - powers.mean(0))


class _Shifted(Peer):
    """Classifies the shifted queries, where easyfsl only rectifies with them."""

    def process_support_set(self, support_images: Tensor, support_labels: Tensor) -> None:
        self.support_mean = None
        super().process_support_set(support_images, support_labels)
        self.support_mean = self.support_features.mean(0)

    def compute_features(self, images: Tensor) -> Tensor:
        features = super().compute_features(images)
        return features if self.support_mean is None else features + self.support_mean - features.mean(0)


class _BDCSPN(_Shifted, methods.BDCSPN):
    pass


class _LaplacianShot(_Shifted, methods.LaplacianShot):
    pass


class _Matching(methods.MatchingNetworks):
    """Gives cosines with a scale, where easyfsl leaves the query's length to act as one."""

    scale: Tensor
    reads: int

    def encode_support_features(self, support_features: Tensor) -> Tensor:
        return super().encode_support_features(support_features) if self.reads else support_features

    def encode_query_features(self, query_features: Tensor) -> Tensor:
        in_context = super().encode_query_features(query_features) if self.reads else query_features
        return self.scale * F.normalize(in_context)


def protonet(options: Options, weights: Weights) -> Peer:
    return methods.PrototypicalNetworks()


def simpleshot(options: Options, weights: Weights) -> Peer:
    return _SimpleShot(feature_centering=weights[BASE_MEAN], feature_normalization=2)


def finetune(options: Options, weights: Weights) -> Peer:
    return methods.Finetune(**_descent(options))


def tim(options: Options, weights: Weights) -> Peer:
    shares = {"cross_entropy_weight": options["support"], "conditional_entropy_weight": options["sureness"]}
    return _TIM(**_descent(options), **shares)


def transductive_finetune(options: Options, weights: Weights) -> Peer:
    return _TransductiveFinetuning(**_descent(options))


def bd_cspn(options: Options, weights: Weights) -> Peer:
    """easyfsl's is ours with every query and a scale of 1."""
    return _BDCSPN(feature_normalization=2)


def laplacian_shot(options: Options, weights: Weights) -> Peer:
    return _LaplacianShot(
        feature_centering=weights[BASE_MEAN],
        feature_normalization=2,
        inference_steps=options["steps"],
        knn=options["neighbours"] + 1,  # it counts the query itself
        lambda_regularization=options["strength"],
    )


def pt_map(options: Options, weights: Weights) -> Peer:
    return _PTMAP(
        fine_tuning_steps=options["steps"],
        fine_tuning_lr=options["rate"],
        lambda_regularization=options["sharpness"],
        power_factor=options["power"],
    )


def matching(options: Options, weights: Weights) -> Peer:
    """With its LSTMs, easyfsl reads as often as there are support images."""
    size = len(weights["head.query.input"]) if options["reads"] else 1
    peer = _Matching(feature_dimension=size)
    peer.scale, peer.reads = weights["head.log_scale"].exp(), options["reads"]
    peer._validate_features_shape = lambda features: None
    if not options["reads"]:
        return peer

    def lstm(name: str, suffix: str, *inputs: str) -> Weights:
        bias = weights[f"head.{name}.bias"]
        return {
            f"weight_ih{suffix}": torch.cat([weights[f"head.{name}.{part}"] for part in inputs]).T,
            f"weight_hh{suffix}": weights[f"head.{name}.hidden"].T,
            f"bias_ih{suffix}": bias,
            f"bias_hh{suffix}": torch.zeros_like(bias),
        }

    _load(
        peer.support_features_encoder,
        lstm("onward", "_l0", "input") | lstm("backward", "_l0_reverse", "input"),
    )
    _load(peer.query_features_encoding_cell, lstm("query", "", "input", "read"))
    return peer


def relation(options: Options, weights: Weights) -> Peer:
    """With our relation module, as plain layers on each concatenated pair."""
    filters, channels = options["filters"], weights["head.class"].shape[2]
    module = nn.Sequential(
        *(nn.Conv2d(2 * channels, filters, 3, padding=1, bias=False), nn.GroupNorm(1, filters)),
        *(nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(filters, filters, 3, padding=1, bias=False), nn.GroupNorm(1, filters)),
        *(nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(filters, options["hidden"]), nn.ReLU(), nn.Linear(options["hidden"], 1)),
    )
    state = {
        "0.weight": torch.cat([weights["head.class"], weights["head.query"]], 2).permute(3, 2, 0, 1),
        "4.weight": weights["head.pair"].permute(3, 2, 0, 1),
        "9.weight": weights["head.hidden"].T,
        "9.bias": weights["head.hidden_bias"],
        "11.weight": weights["head.output"].T,
        "11.bias": weights["head.output_bias"][None],
    }
    for block, layer in enumerate((1, 5)):
        state[f"{layer}.weight"] = weights["head.norm_scale"][block]
        state[f"{layer}.bias"] = weights["head.norm_shift"][block]
    return methods.RelationNetworks(feature_dimension=channels, relation_module=_load(module, state))


def feat(options: Options, weights: Weights) -> Peer:
    size = len(weights["head.query"])
    layers = {"w_qs": "query", "w_ks": "key", "w_vs": "value", "fc": "output"}
    state = {f"{theirs}.weight": weights[f"head.{ours}"].T for theirs, ours in layers.items()}
    state["fc.bias"] = weights["head.output_bias"]
    state |= {"layer_norm.weight": weights["head.norm_scale"], "layer_norm.bias": weights["head.norm_shift"]}
    return methods.FEAT(attention_module=_load(MultiHeadAttention(1, size, size, size), state)).eval()


def _descent(options: Options) -> Options:
    return {
        "fine_tuning_steps": options["steps"],
        "fine_tuning_lr": options["rate"],
        "temperature": options["scale"],
        "feature_normalization": 2,
    }


def _load(module: nn.Module, state: Weights) -> nn.Module:
    module.to(next(iter(state.values())).dtype).load_state_dict(state)
    return module


PEERS: dict[str, Callable[[Options, Weights], Peer]] = {
    build.__name__: build
    for build in (
        protonet,
        simpleshot,
        matching,
        relation,
        feat,
        finetune,
        bd_cspn,
        laplacian_shot,
        tim,
        pt_map,
        transductive_finetune,
    )
}

"""Train and test each piece of numerical code for a few batches, in float64."""

__lazy_modules__ = ["timm"]

import json
import os
import statistics
import zlib
from pathlib import Path

import guard_product as product
import numpy as np
import timm
import torch
from safetensors.torch import save_file

import pc

METHODS = sorted(product.built_in_methods())
HISTORY = ("iteration", "train_loss", "train_accuracy", "val_loss", "val_accuracy")
TIMM_MODELS = {"tiny-efficientnet": "test_efficientnet.r160_in1k", "tiny-vit": "test_vit.r160_in1k"}


def case(method="protonet", settings=None, dataset="colours", **arguments):
    return {"dataset": dataset, "method": method, "settings": settings or {}} | arguments


# The arguments of `pc.train`. A case that changes needs a new name, or its numbers would seem to have moved.
FEW_STEPS = {name: {"head.options.steps": 5} for name in ("tim", "alpha_tim", "finetune")}
CASES = {method: case(method, FEW_STEPS.get(method)) for method in METHODS} | {
    "resnet": case(backbone="resnet"),
    "timm_convolutions": case(backbone="tiny-efficientnet"),
    "timm_last_block": case(backbone="tiny-efficientnet", variants=["last_block"], dataset="drawings"),
    "timm_frozen_transformer": case(backbone="tiny-vit", variants=["frozen"]),
    "own_backbone": case(backbone="own"),
    "own_method": case("own"),
    "adapted_module": case("protomaml", {"head.projection": 6}, backbone="own"),
    "random_head": case("maml", {"head.start": "random"}, seed=1),
    "annealed_steps": case("maml", {"inner.steps": 3, "inner.anneal": 0.6}),
    "second_order": case("protomaml", {"inner.second_order": True, "head.gradient": True}),
    "pca_that_drops": case("pca", {"head.pca_threshold": 0.8}),
    "signed_head": case("protomaml", {"head.xavier": "signed"}),
    "attention_loss": case("protocontext_head", {"attention.loss": True, "attention.loss_from": 0.6}),
    "norm_before_skip": case("protocontext_head", {"attention.norm": "before_skip", "head.xavier": False}),
    "cosine": case(settings={"head.distance": "cosine", "head.scale": 10}),
    "kl": case(settings={"head.distance": "kl", "head.projection": 6}),
    "local": case(settings={"head.distance": "local", "head.scale": 10}, backbone="resnet"),
    "halving_decay_clamp": case(
        settings={"train.halve_every": 0.4, "train.weight_decay": 0.01, "train.clamp": 0.05}
    ),
    "muon": case(settings={"train.muon": 0.04, "train.weight_decay": 0.03}),
    "hard_tasks": case(settings={"train.hard_tasks": 0.7, "train.ways": 5}, backbone="own"),
    "muon_on_module": case(settings={"train.muon": 0.04}, backbone="own"),
    "ensemble": case("protomaml", {"train.ensemble": 2}),
    "distortions": case(settings={"augment.flip": True, "augment.degrees": 30, "augment.jitter": 0.2}),
    "mixup": case(settings={"augment.mixup": 0.8}),
    "centred_warps": case(
        settings={"backbone.centre": True, "augment.affine": 0.1, "augment.elastic": 0.03}, dataset="drawings"
    ),
    "turned_classes": case(settings={"task.rotate": True, "task.within_group": False}, dataset="drawings"),
    "symmetries_and_views": case(settings={"augment.symmetries": True, "backbone.views": 8}),
    "views_of_features": case(settings={"backbone.views": 3}, backbone="own"),
    "more_ways_resized": case(settings={"train.ways": 6, "backbone.size": 20}),
    "full_context": case("matching", {"head.options.reads": 2}),
    "reconstructed_maps": case("frn", backbone="tiny-efficientnet"),
    "related_maps": case("relation", {"backbone.size": 64}),
    "crops": case("pretrain", {"augment.crop": 0.5, "augment.flip": True}),
    "supervised_turned_classes": case(
        "pretrain", {"task.rotate": True}, dataset="drawings", backbone="resnet"
    ),
    "start_from": case(start_from="runs/protonet", seed=1),
}
MORE_STEPS = {"annealed_steps": [0, 1, 3, 5], "protocontext_head": [1, 2]}
IN_STUDIES = {
    "protonet": {"steps": (0,), "split": "val", "final": True, "audit": True},
    "maml": {"steps": (1,), "random_head": True, "audit": True},
    "protocontext_head": {"steps": (1,), "similarity": True, "attention": True, "audit": True},
}


def measure(names):
    """Give the entries of training.json and testing.json."""
    use_float64()
    training, testing = {}, {}
    for name in names or CASES:
        arguments, run = CASES[name], Path("runs", name)
        if arguments.get("backbone") in TIMM_MODELS:
            write_random_weights(TIMM_MODELS[arguments["backbone"]])
        with product.watching_history() as epochs:
            pc.train(out=run, device="cpu", **arguments)
        record = json.loads((run / "run.json").read_text())
        versions = record["versions"] | record["data"]["versions"]
        history = {column: [epoch[column] for epoch in epochs] for column in HISTORY}
        training[name] = {"versions": versions, "values": history | {"kept": record["best_iterations"]}}

        rows = pc.evaluate(run, steps=MORE_STEPS.get(name), device="cpu")
        scores = {f"{row.protocol}, {row.steps} steps": [row.accuracy, row.ci95] for row in rows}
        if name in IN_STUDIES:
            scores |= study_scores(run, arguments["dataset"], IN_STUDIES[name])
        testing[name] = {"versions": versions | product.TESTING_VERSIONS, "values": scores}
    return {"training": training, "testing": testing}


def use_float64():
    """For the rest of the process. In float32, CPUs differ by more than a small slip in the code would."""
    from_numpy = torch.from_numpy

    def widened(array):
        return from_numpy(array.astype(np.float64) if array.dtype == np.float32 else array)

    torch.set_default_dtype(torch.float64)
    torch.Tensor.float = torch.Tensor.double
    torch.from_numpy = widened


def write_random_weights(model):
    """Drawn here, since timm and torch are free to change how they initialise."""
    weights = timm.create_model(model).state_dict()
    for name, value in weights.items():
        if not value.is_floating_point():
            continue
        noise = torch.from_numpy(np.random.default_rng(zlib.crc32(name.encode())).random(value.shape)) - 0.5
        if value.ndim > 1:
            weights[name] = 6 * noise / value[0].numel() ** 0.5
        elif name.endswith(("weight", "running_var")):
            weights[name] = 1 + noise / 5
        else:
            weights[name] = noise / 5
    file = Path(os.environ["PC_DATA"], "weights", f"{model}.safetensors")
    file.parent.mkdir(exist_ok=True)
    save_file(weights, file)


def study_scores(run, dataset, asked):
    found, values = product.study_measurements(run, dataset, episodes=4, **asked), {}
    for part in ("scores", "final_scores"):
        for score in found[part]:
            head = ", random head" if score["random_head"] else ""
            values[f"study {part}, {score['protocol']}{head}"] = score["correct"]
    for check, by_episode in found["audit"].items():
        values[f"audit {check}"] = statistics.fmean(by_episode)
    for name, seen in (found["attention"] or {}).items():
        values[f"attention of {name}"] = [seen["own_class"], seen["other_class"], *seen["example"][0][:3]]
    if found["similarity"] is not None:
        values["similarity"] = found["similarity"]
    return values

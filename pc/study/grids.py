"""A study's grids, spelt out as the labelled settings that they ask for."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from pc.config.layers import Layer, flatten, nested
from pc.config.params import Grid, Params, Report, StudySettings, Tests
from pc.config.settings import Settings
from pc.config.transfer import PRETRAIN, tested_as, with_method
from pc.study.labels import label, transfer_label
from pc.util.errors import UserError, choose

MAX_RUNS = 100_000


class Request(NamedTuple):
    settings: Settings  # as it is tested
    trained: Settings
    options: tuple[str, ...]  # its label
    swept: tuple[str, ...]  # the part of its label that validation chooses
    reports: frozenset[Report]
    stated: frozenset[str]  # the keys under its grid's `set`


def requests(params: Params, study: StudySettings) -> list[Request]:
    """List what the grids ask for, in their order. Two grids may ask for the same run."""
    found = [request for grid in study.grids.values() for request in _of_grid(params, study, grid)]
    if differing := _unlabelled_differences(found):
        found = [_labelled_by(request, differing) for request in found]
    if unlabelled := _unlabelled_differences(found):
        raise UserError(
            f"A study has runs that differ in {', '.join(sorted(unlabelled))} but have the same label. "
            "Name the difference under `variants:` in params.yaml."
        )
    return _sharing_pretraining(params, found)


def _of_grid(params: Params, study: StudySettings, grid: Grid) -> Iterator[Request]:
    variants = {name: choose({"default": {}} | params.variants, name, "variant") for name in grid.variants}
    backbones = [{"backbone": {"name": name}} for name in grid.backbones] or [{}]
    all_ways = grid.ways or study.ways
    stated_keys = {key for layer in (study.set, grid.set, *variants.values()) for key, _ in flatten(layer)}
    if "task.shots" in stated_keys:
        raise UserError("A study takes its shots from its `shots:` list, not from task.shots.")
    if "task.ways" in stated_keys and all_ways:
        raise UserError("A grid takes its ways from a `ways:` list or from task.ways, not from both.")
    if grid.test.methods and any(key.startswith("head.options") for key in (*stated_keys, *grid.sweep)):
        raise UserError(
            "In a grid with test.methods, head.options could be either method's. "
            "Give them to the method itself, under `methods:` in params.yaml."
        )
    seeds = grid.seeds or study.seeds
    stated_ways = [{"ways": ways} for ways in all_ways] or [{}]
    tasks = [{"task": ways | {"shots": shots}} for ways in stated_ways for shots in grid.shots or study.shots]
    axes = (grid.datasets or study.datasets, tasks, grid.methods, backbones, variants)
    further = (seeds, *grid.sweep.values(), *grid.test.model_dump().values())
    if prod(len(axis) or 1 for axis in (*axes, *further)) > MAX_RUNS:
        raise UserError(f"A grid may have at most {MAX_RUNS:,} runs.")

    stated = frozenset(key for key, _ in flatten(grid.set))
    sweep = [nested(dict(zip(grid.sweep, values, strict=True))) for values in product(*grid.sweep.values())]
    for dataset, task, method, backbone, variant in product(*axes):
        named = [variant] if variant in params.variants else []
        stacks = [(study.set, grid.set, backbone, variants[variant], candidate) for candidate in sweep]
        candidates = [params.settings(dataset, method, *layers, task) for layers in stacks]
        labels = [(*label(params, each, named), *_swept(each, grid)) for each in candidates]
        for layers, asked, options in zip(stacks, candidates, labels, strict=True):
            shared = [word for word in options if all(word in other for other in labels)]
            swept = tuple(dict.fromkeys(word for word in options if word not in shared))
            wanted = [(asked, frozenset(grid.reports))]
            if study.retrain and "steps" in grid.reports and asked.inner:
                for steps in range(1, asked.test.max_steps + 1):
                    retrained = params.settings(dataset, method, *layers, task, {"inner": {"steps": steps}})
                    wanted.append((retrained, frozenset({"steps"})))
            for trained, reports in wanted:
                for tested in _tests(params, trained, grid.test, layers):
                    words = tuple(dict.fromkeys([*options, *transfer_label(params, trained, tested)]))
                    for seed in seeds:
                        yield Request(
                            tested.with_seed(seed), trained.with_seed(seed), words, swept, reports, stated
                        )


def _swept(settings: Settings, grid: Grid) -> tuple[str, ...]:
    """A key of a part that the method lacks is left out, so that method runs once."""
    actual = dict(flatten(settings.model_dump())) if grid.sweep else {}
    return tuple(f"{key}={actual[key]}" for key in grid.sweep if key in actual)


def _sharing_pretraining(params: Params, found: list[Request]) -> list[Request]:
    """Put the one `pretrain` run in place of each supervised method's own.

    It validates at 1 shot, and at the dataset's own ways or any fewer that the study asks for.
    """
    ways: dict[str, int] = {}
    for asked in (request.trained for request in found if request.trained.train.supervised):
        usual = ways.get(asked.dataset) or params.settings(asked.dataset, PRETRAIN).task.ways
        ways[asked.dataset] = min(usual, asked.task.ways)
    head = params.settings(None, PRETRAIN).head if ways else None

    def pretraining(asked: Settings) -> Settings:
        task = asked.task.model_copy(update={"ways": ways[asked.dataset], "shots": 1})
        return tested_as(asked, task=task, method=PRETRAIN, head=head)

    return [
        request._replace(trained=pretraining(request.trained))
        if request.trained.train.supervised
        else request
        for request in found
    ]


def _tests(params: Params, asked: Settings, tests: Tests, layers: Sequence[Layer]) -> Iterator[Settings]:
    if tests == Tests():
        yield asked
        return
    for dataset, ways, shots, method in product(
        tests.datasets or [asked.dataset],
        tests.ways or [asked.task.ways],
        tests.shots or [asked.task.shots],
        tests.methods or [asked.method],
    ):
        # That dataset's own queries and groups, so that its episodes are those of the runs trained on it.
        task = params.settings(dataset, asked.method, *layers, {"task": {"ways": ways, "shots": shots}}).task
        yield tested_as(with_method(asked, params.settings(None, method)), dataset, task)


def _unlabelled_differences(found: list[Request]) -> set[str]:
    """Find the keys in which runs of one table cell differ. They would be pooled as if they were seeds."""
    cells: dict[object, Settings] = {}
    keys: set[str] = set()
    for request in found:
        settings = request.settings.with_seed(0)
        task = settings.task
        cell = (settings.dataset, settings.method, request.options, task.ways, task.shots, settings.steps)
        first = cells.setdefault(cell, settings)
        if first != settings:
            one, other = (dict(flatten(each.model_dump())) for each in (first, settings))
            keys |= {key for key in one | other if one.get(key) != other.get(key)}
    return keys


def _labelled_by(request: Request, keys: set[str]) -> Request:
    actual = dict(flatten(request.settings.model_dump()))
    added = [f"{key}={actual.get(key)}" for key in sorted(keys & request.stated)]
    return request._replace(options=tuple(dict.fromkeys([*request.options, *added])))

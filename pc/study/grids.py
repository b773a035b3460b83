"""A study's grids, spelt out as the labelled settings that they ask for."""

from collections.abc import Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from pc.config.layers import Layer, flatten, nested
from pc.config.params import Grid, Params, Report, StudySettings, Tests
from pc.config.settings import Settings
from pc.config.transfer import tested_as, with_method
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
    return found


def _of_grid(params: Params, study: StudySettings, grid: Grid) -> Iterator[Request]:
    variants = {name: choose({"default": {}} | params.variants, name, "variant") for name in grid.variants}
    backbones = [{"backbone": {"name": name}} for name in grid.backbones] or [{}]
    all_ways = grid.ways or study.ways
    stated_keys = {key for layer in (study.set, grid.set, *variants.values()) for key, _ in flatten(layer)}
    if "task.shots" in stated_keys:
        raise UserError("A study takes its shots from its `shots:` list, not from task.shots.")
    if "task.ways" in stated_keys and all_ways:
        raise UserError("A grid takes its ways from a `ways:` list or from task.ways, not from both.")
    seeds = grid.seeds or study.seeds
    stated_ways = [{"ways": ways} for ways in all_ways] or [{}]
    tasks = [{"task": ways | {"shots": shots}} for ways in stated_ways for shots in grid.shots or study.shots]
    axes = (grid.datasets or study.datasets, tasks, grid.methods, backbones, variants)
    further = (seeds, *grid.sweep.values(), *grid.test.model_dump().values())
    if prod(len(axis) or 1 for axis in (*axes, *further)) > MAX_RUNS:
        raise UserError(f"A grid may have at most {MAX_RUNS:,} runs.")

    stated = frozenset(key for key, _ in flatten(grid.set))
    sweep = [nested(dict(zip(grid.sweep, values, strict=True))) for values in product(*grid.sweep.values())]
    for (dataset, task, method, backbone, variant), candidate in product(product(*axes), sweep):
        layers = (study.set, grid.set, backbone, variants[variant], candidate)
        asked = params.settings(dataset, method, *layers, task)
        swept = _swept(asked, grid)
        options = (*label(params, asked, [variant] if variant in params.variants else []), *swept)
        wanted = [(asked, frozenset(grid.reports))]
        if study.retrain and "steps" in grid.reports and asked.inner:
            for steps in range(1, asked.test.max_steps + 1):
                retrained = params.settings(dataset, method, *layers, task, {"inner": {"steps": steps}})
                wanted.append((retrained, frozenset({"steps"})))
        for each, reports in wanted:
            trained = each
            if each.train.supervised:
                usual_ways = params.settings(dataset, method, *layers).task.ways
                trained = params.shared_pretraining(each, min([usual_ways, *all_ways]))
            for tested, seed in product(_tests(params, each, grid.test, layers), seeds):
                whole_label = tuple(dict.fromkeys([*options, *transfer_label(each, tested)]))
                yield Request(
                    tested.with_seed(seed), trained.with_seed(seed), whole_label, swept, reports, stated
                )


def _swept(settings: Settings, grid: Grid) -> tuple[str, ...]:
    """A key of a part that the method lacks is left out, so that method runs once."""
    actual = dict(flatten(settings.model_dump())) if grid.sweep else {}
    return tuple(f"{key}={actual[key]}" for key in grid.sweep if key in actual)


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

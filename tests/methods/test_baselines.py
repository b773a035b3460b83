"""Each baseline against something independent, on the same features."""

import higher
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import SHAPE, assert_same, learner_weights_and_task, normal, shaken_weights, small
from sklearn.linear_model import LogisticRegression, Ridge
from torch import nn
from torch.nn import functional as F

from benchmarks.easyfsl_methods import PEERS
from pc.config.declared import declared_methods
from pc.methods.assembly import make_learner
from pc.methods.learner import BASE_MEAN
from pc.methods.metric import MetricLearner
from pc.util.errors import UserError

SIZES = (3, 1, 2, 2)  # of the support set's classes
LARGE = (80, 64, 2)  # which Conv4 makes a map of 5 by 4


def problem(method, options="{}", seed=0, sizes=SIZES):
    """A learner, its weights, and a task of features in loose clusters."""
    run = small(method, f"head.options={options}")
    shape = LARGE if run.head.maps else (32, 32, 2)
    learner = make_learner(run, shape)
    weights = {name: value.detach() for name, value in shaken_weights(run, shape).items()}
    form = (6, 5, 4) if run.head.maps else (learner.feature_size,)
    labels = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
    query_labels = torch.arange(len(sizes)).repeat(5)
    centres = normal(seed, len(sizes), *form) + 0.5
    support = centres[labels] + normal(seed + 1, len(labels), *form)
    queries = centres[query_labels] + normal(seed + 2, len(query_labels), *form)
    return learner, weights, support, labels, queries


def logits_for(learner, weights, support, labels, queries):
    return learner.classify(weights, learner.fit(weights, support, F.one_hot(labels).double()), queries)


def log_softmax(logits):
    return logits.log_softmax(1)


def of_distances(scale):
    return lambda theirs: log_softmax(-scale * theirs.square())


# Our options, how easyfsl's scores become log-probabilities, and the tolerance that its shortcuts need.
AGAINST_EASYFSL = [
    ("protonet", "{}", of_distances(1), 1e-8),
    ("simpleshot", "{}", of_distances(10), 1e-8),
    ("feat", "{}", of_distances(1 / 16), 1e-8),
    ("relation", "{filters: 5}", log_softmax, 1e-8),
    ("matching", "{scale: 3}", lambda theirs: (theirs.exp() - 1e-6).log(), 1e-6),
    ("matching", f"{{scale: 3, reads: {sum(SIZES)}}}", lambda theirs: (theirs.exp() - 1e-6).log(), 1e-6),
    ("finetune", "{steps: 30, rate: 0.01}", lambda theirs: log_softmax(10 * theirs), 1e-6),
    ("tim", "{steps: 30, rate: 0.01}", lambda theirs: log_softmax(15 * theirs), 1e-6),
    ("transductive_finetune", "{rate: 0.01}", lambda theirs: log_softmax(10 * theirs), 1e-6),
    ("bd_cspn", "{surest: 100, scale: 1}", log_softmax, 1e-8),
    ("laplacian_shot", "{}", torch.log, 0.02),  # it stops early
    ("pt_map", "{sharpness: 3}", torch.log, 0.02),
]


@pytest.mark.parametrize(("method", "options", "convert", "tolerance"), AGAINST_EASYFSL)
@pytest.mark.parametrize("seed", [0, 10])
@torch.no_grad()
def test_it_equals_easyfsl(method, options, convert, tolerance, seed):
    learner, weights, support, labels, queries = problem(method, options, seed)
    peer = PEERS[method](learner.options, weights)
    torch.set_default_dtype(torch.float64)
    try:
        peer.process_support_set(support, labels)
        if method == "matching":
            peer.one_hot_support_labels = peer.one_hot_support_labels.double()
        expected = convert(peer(queries))
    finally:
        torch.set_default_dtype(torch.float32)
    found = log_softmax(logits_for(learner, weights, support, labels, queries))
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=0)
    assert found.std() > 0.02


@pytest.mark.parametrize(("sizes", "strength"), [(SIZES, 1), (SIZES, 30), ((40, 5, 25), 1)])
def test_logistic_regression_equals_scikit_learns(sizes, strength):
    learner, weights, support, labels, queries = problem("logistic", f"{{C: {strength}}}", sizes=sizes)
    peer = LogisticRegression(alpha=1 / strength, tol=1e-10, max_iter=10_000).fit(
        F.normalize(support), labels
    )
    found = logits_for(learner, weights, support, labels, queries).softmax(1)
    np.testing.assert_allclose(found, peer.predict_proba(F.normalize(queries)), atol=2e-3)


@pytest.mark.parametrize("sizes", [SIZES, (40, 5, 25)], ids=["few samples", "few features"])
def test_ridge_regression_equals_scikit_learns(sizes):
    learner, weights, support, labels, queries = problem("ridge", sizes=sizes)
    peer = Ridge(weights["head.log_penalty"].exp().item(), fit_intercept=False)
    peer.fit(F.pad(support, (0, 1), value=1), F.one_hot(labels))
    expected = weights["head.log_scale"].exp() * torch.from_numpy(
        peer.predict(F.pad(queries, (0, 1), value=1))
    )
    assert_same(logits_for(learner, weights, support, labels, queries), expected)


def test_frn_reconstructs_each_cell_as_scikit_learns_ridge_does():
    learner, weights, support, labels, queries = problem("frn")
    alpha, beta, gamma = (weights[f"head.log_{name}"].exp().item() for name in ("penalty", "gain", "scale"))
    pools = [support[labels == label].movedim(1, 3).reshape(-1, 6) / 6**0.5 for label in range(len(SIZES))]
    expected = torch.zeros(len(queries), len(SIZES), dtype=torch.float64)
    for row, query in enumerate(queries.flatten(2) / 6**0.5):
        for label, pool in enumerate(pools):
            rebuilt = Ridge(len(pool) / 6 * alpha, fit_intercept=False).fit(pool.T, query).predict(pool.T)
            expected[row, label] = -gamma * (beta * torch.from_numpy(rebuilt) - query).square().sum() / 20
    assert_same(logits_for(learner, weights, support, labels, queries), expected)

    units = [F.normalize(pool) for pool in pools]
    overlap = sum((one @ other.T).square().sum() for i, one in enumerate(units) for other in units[:i])
    assert_same(learner.extra_loss(weights, support, F.one_hot(labels).double(), None, None), 0.03 * overlap)


def test_feats_contrastive_loss_attends_within_each_class():
    learner, weights, support, labels, queries = problem("feat")
    query_labels = torch.arange(4).repeat(5)
    images, classes = torch.cat([support, queries]), torch.cat([labels, query_labels])
    attend = PEERS["feat"](learner.options, weights).attention_module
    centres = torch.stack([attend(*[images[classes == label][None]] * 3)[0][0].mean(0) for label in range(4)])
    expected = 0.1 * F.cross_entropy(-torch.cdist(images, centres).square() / 16, classes)
    targets = [F.one_hot(each).double() for each in (labels, query_labels)]
    assert_same(learner.extra_loss(weights, support, targets[0], queries, targets[1]), expected)


def test_bd_cspn_takes_in_only_each_classs_surest_queries():
    learner, weights, support, labels, queries = problem("bd_cspn", "{surest: 2}")
    found = logits_for(learner, weights, support, labels, queries)
    support, queries = F.normalize(support), F.normalize(queries)
    queries = queries - queries.mean(0) + support.mean(0)
    plain = F.normalize(torch.stack([support[labels == label].mean(0) for label in range(4)]))
    sureness, guesses = (F.normalize(queries) @ plain.T).max(1)
    rectified = []
    for label, prototype in enumerate(plain):
        surest = sureness[guesses == label].argsort(descending=True)[:2]
        members = torch.cat([support[labels == label], queries[guesses == label][surest]])
        rectified.append((10 * F.normalize(members) @ prototype).softmax(0) @ members)
    assert_same(found, 10 * F.normalize(queries) @ F.normalize(torch.stack(rectified)).T)


def test_alpha_tim_descends_the_papers_loss():
    learner, weights, support, labels, queries = problem("alpha_tim", "{steps: 30, rate: 0.01, alpha: 3}")
    found = logits_for(learner, weights, support, labels, queries)
    support, queries = F.normalize(support), F.normalize(queries)
    rows = torch.stack([support[labels == label].mean(0) for label in range(4)]).requires_grad_()
    optimiser = torch.optim.Adam([rows], 0.01)

    def logits(samples):
        return -7.5 * (samples[:, None] - rows).square().sum(2)

    def tsallis(probabilities):
        return (1 - probabilities.pow(3).sum(-1)) / 2

    for _ in range(30):
        answers = logits(queries).softmax(1)
        optimiser.zero_grad()
        (
            F.cross_entropy(logits(support), labels) - tsallis(answers.mean(0)) + tsallis(answers).mean()
        ).backward()
        optimiser.step()
    torch.testing.assert_close(log_softmax(found), log_softmax(logits(queries)))
    with pytest.raises(UserError, match="above 1"):
        logits_for(*problem("alpha_tim", "{alpha: 1}"))


def test_anil_has_the_exact_meta_gradient_of_highers_inner_loop():
    _, weights, task = learner_weights_and_task("anil")
    learner = make_learner(small("anil", "inner.steps=2"), SHAPE)
    weights |= {
        name: torch.full_like(value, 0.3) for name, value in weights.items() if name.startswith("rate.")
    }
    loss, _ = learner.meta_loss(weights, task, torch.ones(1))

    prepared = learner.backbone.prepare(weights, task.support, task.queries)
    support, queries = (learner.features(weights, 0, images)[0] for images in prepared)
    head = nn.Linear(6, 3).double()
    head.load_state_dict({name: weights[f"head.{name}"] for name in ("weight", "bias")})
    inner = torch.optim.SGD(head.parameters(), 0.3)
    with higher.innerloop_ctx(head, inner, copy_initial_weights=False) as (adapted, optimiser):
        for _ in range(2):
            optimiser.step(F.cross_entropy(adapted(support), task.support_targets))
        expected = F.cross_entropy(adapted(queries), task.query_targets)
    assert_same(loss, expected)
    assert_same(
        torch.autograd.grad(loss, [weights["conv.0"], weights["head.weight"]]),
        torch.autograd.grad(expected, [weights["conv.0"], head.weight]),
    )


def test_without_a_training_mean_simpleshot_centres_on_the_support_set():
    learner, weights, support, labels, queries = problem("simpleshot")
    expected = logits_for(learner, weights | {BASE_MEAN: support.mean(0)}, support, labels, queries)
    assert_same(logits_for(learner, {}, support, labels, queries), expected)


METRIC = [
    name
    for name in declared_methods()
    if name != "hausdorff" and isinstance(make_learner(small(name), SHAPE), MetricLearner)
]


@pytest.mark.parametrize("method", METRIC)
@settings(max_examples=5)
@given(st.lists(st.integers(1, 4), min_size=2, max_size=4), st.randoms())
def test_renumbering_the_classes_renumbers_the_answers(method, sizes, random):
    learner, weights, support, labels, queries = problem(method, sizes=sizes)
    numbers = torch.tensor(random.sample(range(len(sizes)), len(sizes)))
    renumbered = logits_for(learner, weights, support, numbers[labels], queries)
    expected = logits_for(learner, weights, support, labels, queries)
    torch.testing.assert_close(renumbered[:, numbers], expected, atol=1e-6, rtol=1e-6)

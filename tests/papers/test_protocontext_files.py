"""The tables and figures that a study of ProtoContext leaves on disk."""

import re
from dataclasses import replace

from synthetic_runs import finish, outputs, plan_study, runs_of, write_report

from pc.config.params import load_params
from pc.papers.lookup import report_of
from pc.report.build import make_pictures
from pc.study.plan import plan

NOTE = "a sample <i>of</i> $\\frac{30$ classes"


def test_the_demo_makes_every_table_and_figure_and_marks_each():
    study = plan(load_params(), "demo")
    study = replace(study, settings=study.settings.model_copy(update={"description": "<b>bold</b>"}))
    for run in study.runs:
        finish(run, 60 + run.settings.seed, sample=NOTE, study="demo")
    write_report(study)

    names = [f"table{number}{kind}" for number in range(1, 7) for kind in ("", "_comparison")]
    names += ["table2_inductive", "accuracy", "audit", "claims", "paired"]
    tables = {f"{name}.{suffix}" for name in names for suffix in ("csv", "md", "tex")}
    figures = [
        "accuracy_overview",
        "figure3_steps",
        "figure4_attention_glyphs",
        "figure6-8_attention_loss_glyphs",
        "figure9_steps_by_dataset",
        "learning_curves_glyphs",
    ]
    pictures = {f"{name}.{suffix}" for name in figures for suffix in ("pdf", "png")}
    files = outputs(study)
    assert set(files) == tables | pictures | {"metrics.csv", "curves.csv", "summary.json", "report.html"}
    for name in [*tables, "report.html", "summary.json"]:
        assert b"Not a result" in files[name] and re.search(b"not (the )?standard", files[name]), name

    page = files["report.html"].decode()
    descriptions = re.findall(r'<img alt="([^"]*)" src="data:image/png', page)
    assert len(descriptions) == len(figures)
    assert all("Not a result" in text and "not the standard data" in text for text in descriptions)
    assert "&lt;b&gt;bold" in page and "<i>" not in page
    assert all(link.startswith(("#", "data:")) for link in re.findall(r'(?:href|src)="([^"]*)"', page))
    assert set(re.findall(r'href="#([^"]*)"', page)) <= set(re.findall(r'id="([^"]*)"', page))
    for fact in (study.runs[0].name, "5eed5eed", "abc1234", "Example CPU", "train.iterations: "):
        assert fact in page


def test_figure3_prefers_the_papers_dataset_and_retraining_may_be_unfinished():
    study = plan_study(
        {"steps": {"methods": ["maml"], "reports": ["steps"]}},
        datasets=["omniglot", "tiered_imagenet"],
        seeds=[0],
        retrain=True,
        set={"test": {"max_steps": 3}},
    )
    for run in study.runs[:-1]:
        finish(run)
    figure3 = make_pictures(study, runs_of(study), report_of("protocontext"), {})[0]
    assert figure3.title == "Figure 3. Accuracy by inner steps on Tiered-ImageNet"
    assert "1 of 3 runs missing" in figure3.caption and "trained for each count" in figure3.caption

import os
import signal
import sys

# One thread, as in the workflow. It is set before torch starts, and test subprocesses inherit it.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ.pop("PC_DATA", None)
# A shell's background job ignores Ctrl-C, and so would the commands that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

import pytest
from hypothesis import settings
from project import Project

from pc.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The files that start many processes go first, so that no worker is left with one at the end."""
    slow = {"workflow", "runs", "guard", "execution", "cluster", "test_resuming.py", "test_architecture.py"}
    items.sort(key=lambda item: slow.isdisjoint(item.path.parts[-2:]))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    """A project's paths are relative, so each test works in a folder of its own."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command(monkeypatch, capsys):
    """Run `pc` in this process. Gives what it printed to stdout or, if asked or it should fail, to stderr."""

    def run(arguments, succeeds=True, stderr=False):
        monkeypatch.setattr(sys, "argv", ["pc", *arguments.split()])
        with pytest.raises(SystemExit) as ended:
            main()
        output = capsys.readouterr()
        assert (ended.value.code == 0) == succeeds, (ended.value.code, output.err)
        return output.out if succeeds and not stderr else f"{output.err}{ended.value.code}"

    return run


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A project whose study of two very short runs is finished. Tests only read it."""
    project = Project.create(tmp_path_factory.mktemp("finished") / "project")
    assert "Study tiny: 2 runs" in project.run("snakemake all")
    return project


@pytest.fixture
def project(finished, tmp_path):
    return finished.copy(tmp_path / "project")

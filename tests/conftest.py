import os
import sys

# One thread, as in the workflow. It is set before torch starts, and test subprocesses inherit it.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ.pop("PC_DATA", None)

import pytest
from hypothesis import settings

from pc.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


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

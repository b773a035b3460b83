"""A throwaway project folder, with its own copy of the package, driven as a user would."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import yaml

from pc.config.layers import merge

ROOT = Path(__file__).parent.parent
TINY = {
    "study": "tiny",
    "device": "cpu",
    "studies": {
        "tiny": {
            "datasets": ["glyphs"],
            "seeds": [0],
            "set": {
                "backbone": {"filters": 6},
                "train": {"iterations": 4, "val_every": 2, "val_episodes": 2},
                "test": {"episodes": 4},
            },
            "grids": {"accuracy": {"methods": ["protonet", "protocontext_head"]}},
        }
    },
}


def tiny_with(**study):
    return {"studies": {"tiny": study}}


def one_long_run(iterations):
    """Long enough to be interrupted, with a checkpoint every few batches."""
    train = {"iterations": iterations, "val_every": 20}
    return tiny_with(set={"train": train}, grids={"accuracy": {"methods": ["protocontext_head"]}})


class Project:
    def __init__(self, folder, **environment):
        self.folder = folder
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        names = {
            f"GIT_{who}_{what}": "test@example.org"
            for who in ("AUTHOR", "COMMITTER")
            for what in ("NAME", "EMAIL")
        }
        self.environment = os.environ | names | {"PATH": path, "PYTHONPATH": str(folder)}
        self.environment |= {"DVC_SITE_CACHE_DIR": str(folder.parent / "dvc-site")} | environment

    @classmethod
    def create(cls, folder, changes=None, **environment):
        for name in ("pc", "workflow", "slurm"):
            shutil.copytree(ROOT / name, folder / name)
        (folder / ".dvc").mkdir()
        for name in ("dvc.yaml", ".dvcignore", ".gitignore", ".dvc/config", ".dvc/.gitignore"):
            shutil.copy(ROOT / name, folder / name)
        (folder / "params.yaml").write_text(yaml.safe_dump(merge(TINY, changes or {})))
        return cls(folder, **environment)

    def copy(self, folder):
        shutil.copytree(self.folder, folder)
        return Project(folder)

    def configure(self, changes):
        path = self.folder / "params.yaml"
        path.write_text(yaml.safe_dump(merge(yaml.safe_load(path.read_text()), changes)))

    def edit(self, file, old, new):
        text = (self.folder / file).read_text()
        assert old in text
        (self.folder / file).write_text(text.replace(old, new))

    def raise_version(self, piece="training"):
        path = self.folder / "pc/runs/versions.py"
        path.write_text(re.sub(rf'("{piece}": )(\d+)', r"\g<1>1\2", path.read_text(), count=1))

    def start(self, command):
        options = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "text": True,
            "start_new_session": True,
        }
        return subprocess.Popen(command.split(), cwd=self.folder, env=self.environment, **options)

    def run(self, command, succeeds=True):
        return finish(self.start(command), succeeds)

    def jobs(self, target="all"):
        """What a dry run would do, by rule."""
        output = self.run(f"snakemake -n {target}")
        counts = re.findall(r"^(download|weights|prepare|train|evaluate|report) +(\d+)$", output, re.M)
        return {rule: int(count) for rule, count in counts}

    def commit(self):
        for command in ("git init", "git add --all", "git commit --message results"):
            self.run(command)

    def clone(self, folder):
        self.run(f"git clone . {folder}")
        return Project(folder)

    def files(self, pattern):
        paths = (path for path in self.folder.glob(pattern) if path.is_file())
        return {path.relative_to(self.folder).as_posix(): path.read_bytes() for path in paths}

    def models(self):
        return {
            path.parent.name: path.read_bytes() for path in self.folder.glob("runs/*/*/model.safetensors")
        }

    def trainings(self):
        """run.json holds the time taken, so it changes if a run is trained again."""
        return {path.parent.name: path.read_text() for path in self.folder.glob("runs/*/*/run.json")}

    def metrics(self):
        return (self.folder / "results/tiny/metrics.csv").read_text()

    def logs(self):
        return "".join(path.read_text() for path in self.folder.glob("logs/glyphs/*/*.log"))

    def checkpoint_time(self):
        """When the only run last saved, or 0."""
        try:
            return next(self.folder.glob("scratch/runs/*/*/checkpoint.safetensors")).stat().st_mtime_ns
        except (StopIteration, FileNotFoundError):
            return 0


def follow(project, page, without=""):
    """Save the blocks that start with a file's name, and run the shell's and the other Python ones."""
    outputs, text = [], (ROOT / "docs" / page).read_text()
    assert without in text
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text.replace(without, ""), re.S):
        if named := re.match(r"# (\S+\.\w+)(, further down)?\n", block):
            (project.folder / named[1]).parent.mkdir(exist_ok=True)
            with (project.folder / named[1]).open("a" if named[2] else "w") as file:
                file.write(block)
        elif language == "python":
            (project.folder / "script.py").write_text(block)
            outputs.append(project.run("python script.py"))
        elif language == "sh":
            outputs += [project.run(line) for line in block.splitlines()]
    return outputs


def finish(process, succeeds=True):
    output, _ = process.communicate(timeout=600)
    assert (process.returncode == 0) == succeeds, output
    assert "Traceback" not in output, output
    return output


def wait_for(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return found

import os

# One thread, as in the workflow. It is set before torch starts, and test subprocesses inherit it.
os.environ["OMP_NUM_THREADS"] = "1"
os.environ.pop("PC_DATA", None)

from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

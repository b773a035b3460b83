datasets = {name for local in work.runs for name in local.run.datasets} if work else set()
sources = {work.study.sources[name].folder_name: work.study.sources[name] for name in sorted(datasets)}
MANIFEST = "data/prepared/{}/manifest.json"


wildcard_constraints:
    dataset=r"[\w-]+",
    backbone=r"\w+\.\w+",
    key=r"[0-9a-f]{10}",


def downloads(wildcards):
    source = sources.get(f"{wildcards.dataset}-{wildcards.key}")
    return "scratch/jobs/{dataset}-{key}.fetched" if source and not source.at_hand else []


rule data:
    message:
        "Every dataset is prepared"
    localrule: True
    input:
        [MANIFEST.format(name) for name in sources],


rule download:
    """On the submitting host, since compute nodes may have no internet."""
    message:
        "Downloading {wildcards.dataset}"
    localrule: True
    output:
        temp(touch("scratch/jobs/{dataset}-{key}.fetched")),
    shell:
        "{PC} job fetch scratch/jobs/{wildcards.dataset}-{wildcards.key}.json"


rule weights:
    """On the submitting host too."""
    message:
        "Downloading the weights of {wildcards.backbone}"
    localrule: True
    output:
        temp(touch("scratch/jobs/weights/{backbone}.fetched")),
    shell:
        "{PC} job weights scratch/jobs/weights/{wildcards.backbone}.json"


rule prepare:
    message:
        "Preparing {wildcards.dataset}"
    priority: 100  # above any run's, or its own runs would wait for all the shorter ones
    input:
        downloads,
    output:
        "data/prepared/{dataset}-{key}/manifest.json",
    log:
        "logs/prepare/{dataset}-{key}.log",
    shell:
        "{PC} job prepare scratch/jobs/{wildcards.dataset}-{wildcards.key}.json 2>&1 | tee {log}"

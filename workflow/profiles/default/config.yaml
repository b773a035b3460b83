# Snakemake always reads this profile, and it wins over --profile.
cores: all
keep-going: true  # one failed run does not stop the others
nolock: true  # each run has a lock of its own, which a kill -9 does not leave behind
rerun-incomplete: true
rerun-triggers: mtime  # a path names its content, so Snakemake's own records must trigger nothing
scheduler: greedy
quiet: [reason, host]

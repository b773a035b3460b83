from uuid import uuid4

from pc import reporting

stale = not (all(run.evaluation.exists() for run in study.runs) and reporting.report_is_current(study))


rule report:
    message:
        "Making the tables and figures"
    localrule: True
    input:
        [run.evaluation if stale else ancient(run.evaluation) for run in study.runs],
    output:
        report(study.results / "report.html", caption="../captions/report.rst", category="Report"),
        report(study.results / "metrics.csv", caption="../captions/metrics.rst", category="Report"),
        report(directory(study.results / "tables"), patterns=["{name}.md"], caption="../captions/table.rst", category="Tables"),
        report(directory(study.figures), patterns=["{name}.png"], caption="../captions/figure.rst", category="Figures"),
        # A file that cannot exist yet makes a stale report run, whatever the timestamps say.
        temp(touch(f"scratch/jobs/report-{uuid4().hex}")) if stale else [],
    log:
        f"logs/report/{study.name}.log",
    shell:
        "{PC} report {study.name} --complete 2>&1 | tee {log} | tail -n 1"


onsuccess:
    if reporting.report_is_current(study):
        print(f"Open {study.results / 'report.html'}", file=sys.stderr)


onerror:
    jobs.restore_runs()  # a job that holds several runs loses all its outputs when one fails
    if any(run.evaluation.exists() for run in study.runs):
        reporting.report(study)
        print(f"{study.results / 'report.html'} shows what is finished.", file=sys.stderr)
    print(status.failures(study), file=sys.stderr)

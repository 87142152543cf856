from snakemake.utils import min_version

min_version("9.27")


report: "rules/captions/workflow.rst"


include: "rules/common.smk"
include: "rules/tasks.smk"
include: "rules/episodes.smk"
include: "rules/scores.smk"
include: "rules/report.smk"


onstart:
    RUN.begin(workflow.resource_settings.cores, workflow.non_local_exec, USES_CONDA)


onsuccess:
    RUN.end(failed=False)


onerror:
    RUN.end(failed=True)


rule all:
    default_target: True
    input:
        FINISHED.format(target="all"),


rule table1:
    input:
        FINISHED.format(target="table1"),


rule scores:
    input:
        FINISHED.format(target="scores"),


rule fetch:
    input:
        [LAYOUT.fetched(item) for item in RUN.downloads],

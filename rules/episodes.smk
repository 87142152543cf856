checkpoint plan:
    input:
        LAYOUT.plan_stamp,
        TASKS,
        [LAYOUT.imported(item) for item in RUN.imports],
    output:
        LAYOUT.plan(RUN.plan_name),
    log:
        LOGS / "plan.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        script=script("plan"),
    shell:
        "{params.script} 1 2> {log:q}"


# Journals are no output of these rules, so that Snakemake never deletes one.
rule episodes:
    output:
        LAYOUT.manifest("{batch}"),
    log:
        LOGS / "episodes" / "{batch}.log",
    wildcard_constraints:
        batch=r"free-\w+",
    conda:
        ENVIRONMENT
    threads: batch_threads
    params:
        script=script("episodes"),
    shell:
        "{params.script} {threads} {wildcards.batch} 2> {log:q}"


rule model_episodes:
    output:
        LAYOUT.manifest("{batch}"),
    log:
        LOGS / "episodes" / "{batch}.log",
    wildcard_constraints:
        batch=r"model-\w+",
    localrule: SETTINGS.model_calls_on == "submit-host"
    conda:
        ENVIRONMENT
    threads: batch_threads
    resources:
        **MODEL_PARTITION,
    params:
        script=script("episodes"),
    shell:
        "{params.script} {threads} {wildcards.batch} 2> {log:q}"

rule download:
    input:
        LAYOUT.stamp("{item}"),
    output:
        LAYOUT.fetched("{item}"),
    log:
        LOGS / "download" / "{item}.log",
    localrule: True  # compute nodes may be offline
    conda:
        ENVIRONMENT
    params:
        script=script("fetch"),
    shell:
        "{params.script} 1 {wildcards.item:q} 2> {log:q}"


rule tasks:
    input:
        lambda wildcards: source_of(wildcards.benchmark),
    output:
        LAYOUT.tasks("{benchmark}"),
    log:
        LOGS / "tasks" / "{benchmark}.log",
    conda:
        ENVIRONMENT
    threads: ALL_CORES
    params:
        script=script("tasks"),
    shell:
        "{params.script} {threads} {wildcards.benchmark:q} 2> {log:q}"


rule recorded:
    input:
        imported_from,
    output:
        LAYOUT.imported("{item}"),
    log:
        LOGS / "recorded" / "{item}.log",
    conda:
        ENVIRONMENT
    params:
        script=script("recorded"),
    shell:
        "{params.script} 1 {wildcards.item:q} 2> {log:q}"

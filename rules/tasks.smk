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
        job=job("fetch"),
    shell:
        "{params.job} 1 {wildcards.item:q} 2> {log:q}"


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
        job=job("tasks"),
    shell:
        "{params.job} {threads} {wildcards.benchmark:q} 2> {log:q}"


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
        job=job("recorded"),
    shell:
        "{params.job} 1 {wildcards.item:q} 2> {log:q}"

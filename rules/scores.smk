rule score:
    input:
        planned_batches,
    output:
        TABLES,
        LAYOUT.scored,
    log:
        LOGS / "score.log",
    conda:
        ENVIRONMENT
    threads: ALL_CORES
    params:
        script=script("score"),
    shell:
        "{params.script} {threads} 2> {log:q}"


rule score_extra:
    input:
        TABLES,
    output:
        LAYOUT.table("scores-{group}.parquet"),
    log:
        LOGS / "scores-{group}.log",
    conda:
        ENVIRONMENT
    threads: ALL_CORES
    params:
        script=script("score_extra"),
    shell:
        "{params.script} {threads} {wildcards.group:q} 2> {log:q}"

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
        job=job("score"),
    shell:
        "{params.job} {threads} 2> {log:q}"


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
        job=job("score_extra"),
    shell:
        "{params.job} {threads} {wildcards.group:q} 2> {log:q}"

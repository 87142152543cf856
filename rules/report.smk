rule write_table1:
    input:
        TABLES,
    output:
        report(TABLE1[0], caption="captions/table1.rst", category="Tables"),
        TABLE1[1],
        report(TABLE1[2], caption="captions/table1.rst", category="Tables"),
    log:
        LOGS / "table1.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        script=script("table1"),
    shell:
        "{params.script} {threads} 2> {log:q}"


rule figures:
    input:
        TABLES,
        EXTRA_SCORES,
    output:
        report(directory(FIGURES), patterns=["{name}.png"], caption="captions/figures.rst", category="Figures"),
    log:
        LOGS / "figures.log",
    conda:
        ENVIRONMENT
    params:
        script=script("figures"),
    shell:
        "{params.script} {threads} 2> {log:q}"


rule pages:
    input:
        TABLES,
        FIGURES,
    output:
        REPORT,
    log:
        LOGS / "pages.log",
    conda:
        ENVIRONMENT
    threads: ALL_CORES
    params:
        script=script("pages"),
    shell:
        "{params.script} {threads} 2> {log:q}"


rule finish:
    input:
        LAYOUT.scored,
        lambda wildcards: MADE_FOR[wildcards.target],
    output:
        FINISHED,
    log:
        LOGS / "finish-{target}.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        script=script("finish"),
    shell:
        "{params.script} {threads} {wildcards.target} 2> {log:q}"

# SciGym's Table 1 from the episodes that its authors published: `snakemake table1 --configfile` this file. No key.
# Tested against a stand-in, not the Hub's own file. If the import stops and lists the columns, name them below.
results_dir: results/scigym-cached

benchmarks:
  small: {lab: scigym, source: published, split: small}

agents:
  paper:
    method: recorded
    repository: h4duan/scigym-eval
    revision: 7d472c12855d46702c4915892578290355894c1a
    path: data/small-00000-of-00001.parquet
    sha256: 94750cff79e142a0a5142f1abc8d827b104338b7337e082bde641fb05ee83177
    columns: {submission: final_model, transcript: chat_history}  # also: task, model, repeat

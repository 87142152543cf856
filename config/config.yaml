# The default: no network, no key. A config's top-level keys replace these. See config/README.md.
results_dir: results
seed: 0
repeats: 1
max_cost_usd: 20

benchmarks:
  networks: {lab: scigym, source: builtin}

agents:
  do-nothing: {method: do-nothing}
  reference: {method: reference}

# The three genomics challenges of the Tiny Labs report (M. Soleimanifar, 4 June 2025), for any model.
# Put your model under `agents`, then run:
#     snakemake --cores 4 --configfile config/tinylabs-report.yaml
# The report's results stand beside yours, marked as judged by eye. tables/tiers.md has its seven Properties
# settings one by one. See docs/labs/tiny.md.
results_dir: results
seed: 0
repeats: 3
max_cost_usd: 20

benchmarks:
  properties: {lab: tiny-properties, source: published, rounds: 6}
  dynamics: {lab: tiny-dynamics, source: published, rounds: 5}
  evolution: {lab: tiny-evolution, source: published, rounds: 8, hints: true}

agents:
  reference: {method: reference}
  my-model:
    method: chat
    code: false  # the report's models could not run code
    model: {provider: openai, name: gpt-4.1, temperature: 0.3}  # upstream plays Dynamics at 0.5

# snakemake --profile profiles/slurm --configfile F. Copy this folder to set an account or a partition.
executor: slurm
jobs: 64
cores: 64       # over all jobs; episodes are dealt to about this many
local-cores: 2
max-threads: 8  # a job must fit one node
latency-wait: 60
retries: 2      # each retry goes on from the journals, with more memory and time

nolock: true
rerun-incomplete: true
keep-going: true

default-resources:
  mem_mb: "attempt * (2000 + 1000 * threads)"
  runtime: "attempt * 120"  # minutes

set-resources:
  episodes:
    runtime: "attempt * 240"
  model_episodes:
    mem_mb: "attempt * (4000 + 4000 * threads)"  # a block of agent code may take 4 GB
    runtime: "attempt * 480"

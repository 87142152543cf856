# The baselines of LLM-AutoSciLab (Kabra et al., arXiv 2605.24043) that need no language model, on all published tasks.
# The PySR rows need its environment, and take days of CPU. Delete them to run the rest. See docs/autoscilab.md.
results_dir: results/autoscilab-baselines
repeats: 1  # the paper has 3

benchmarks:
  chem: {lab: chem, source: published, budget: 60}
  newton: {lab: newton, source: published, budget: 20}
  grn: {lab: grn, source: published, budget: 20}

agents:
  do-nothing: {method: do-nothing}

  pysr-random: &pysr {method: baseline, benchmarks: [chem, newton], fitter: pysr, design: random}
  pysr-bayesian-optimisation: {<<: *pysr, design: bayesian-optimisation}
  pysr-bayesian-design: {<<: *pysr, design: bayesian-design}

  operon-random: &operon {method: baseline, benchmarks: [chem, newton], fitter: operon, iterations: 400, design: random}
  operon-bayesian-optimisation: {<<: *operon, design: bayesian-optimisation}
  operon-bayesian-design: {<<: *operon, design: bayesian-design}
  textbook: {method: baseline, benchmarks: [chem, newton], fitter: textbook}

  random-sampling: &graphs {method: baseline, benchmarks: [grn], fitter: beam-search}
  uncertainty-sampling: {<<: *graphs, design: uncertainty}
  genie3: {<<: *graphs, fitter: genie3}
  gies: {<<: *graphs, fitter: gies}
  notears: {<<: *graphs, fitter: notears}

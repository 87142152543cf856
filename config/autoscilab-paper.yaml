# The tables and figures of LLM-AutoSciLab (Kabra et al., arXiv 2605.24043). docs/autoscilab.md says which is where.
# Name your models below and run `drybench check`. For a pilot, give each benchmark `limit: 2`: the full run reuses it.
results_dir: results/autoscilab-paper
repeats: 3  # Table 5
max_cost_usd: 20  # raise it to finish; no stored episode is bought again

benchmarks:
  # Tables 3 to 5
  chem: {lab: chem, source: published, budget: 60}
  newton: {lab: newton, source: published, budget: 20}
  grn: {lab: grn, source: published, budget: 20}
  # Figure 4
  chem-ablations: {lab: chem, limit: 27}
  newton-ablations: {lab: newton, limit: 36}
  grn-ablations: {lab: grn, limit: 18}
  # Figures 5 and 7
  chem-budget: {lab: chem, limit: 27, sweep: {budget: [20, 40, 60, 80, 100]}}
  newton-budget: {lab: newton, limit: 36, sweep: {budget: [10, 20, 50]}}
  grn-budget: {lab: grn, limit: 18, sweep: {budget: [10, 20, 50]}}
  # Figure 6, whose levels the paper does not state
  chem-noise: {lab: chem, limit: 27, sweep: {noise: [0, 0.01, 0.05, 0.1]}}
  newton-noise: {lab: newton, limit: 36, sweep: {noise: [0, 0.01, 0.05, 0.1]}}
  grn-noise: {lab: grn, limit: 18, sweep: {noise: [0, 0.01, 0.05, 0.1]}}

agents:
  do-nothing: {method: do-nothing}

  autoscilab: &autoscilab
    method: autoscilab
    engine: pysr
    benchmarks: &all [chem, newton, grn, chem-budget, newton-budget, grn-budget, chem-noise, newton-noise, grn-noise]
    model: &main {provider: openai, name: gpt-4o-mini}
    models:
      small: &served
        provider: openai
        name: Qwen/Qwen2.5-7B-Instruct
        base_url: "http://127.0.0.1:8000/v1"
        temperature: 1.0
        max_output_tokens: 1024
        price: {input: 0, output: 0}

  llm-only: {method: chat, code: false, benchmarks: *all, model: *main}
  code-assisted: {method: chat, benchmarks: *all, model: *main}

  pysr-random: &laws
    method: baseline
    benchmarks: [chem, newton, chem-budget, newton-budget, chem-noise, newton-noise]
    fitter: pysr
    design: random
  pysr-bayesian-optimisation: {<<: *laws, design: bayesian-optimisation}
  pysr-bayesian-design: {<<: *laws, design: bayesian-design}

  random-sampling: &graphs {method: baseline, benchmarks: [grn, grn-budget, grn-noise], fitter: beam-search}
  uncertainty-sampling: {<<: *graphs, design: uncertainty}
  genie3: {<<: *graphs, fitter: genie3}
  gies: {<<: *graphs, fitter: gies}
  notears: {<<: *graphs, fitter: notears}

  ablations:
    <<: *autoscilab
    benchmarks: [chem-ablations, newton-ablations, grn-ablations]
    sweep: {ablation: [none, no-regions, no-ensemble, no-memory, no-confidence, no-refinement, random-queries]}
  backbones:
    <<: *autoscilab
    benchmarks: [chem, newton, grn]
    model: {<<: *served, temperature: null, max_output_tokens: 8192}
    sweep: {model.name: [Qwen/Qwen3-4B, Qwen/Qwen3-14B, Qwen/Qwen3-32B]}

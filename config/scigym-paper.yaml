# SciGym's protocol (Duan et al. 2025, arXiv 2507.02083) for a new model. docs/reproduce.md has the steps.
# Name your model below, run `drybench check`, and start with the pilot: the full run reuses its episodes.
results_dir: results/scigym-paper
repeats: 1
max_cost_usd: 20
extra_scores: [graph_edit_distance]  # add perturbed_ste for Figure 7

benchmarks:
  small:
    lab: scigym
    source: published
    split: small
    max_iterations: 20
    eval_debug_rounds: 3
    code_timeout_s: 600
    limit: 10  # a pilot; remove this line for all 137 systems
  # For the knockout table:
  # knockouts: {lab: scigym, source: published, split: small, limit: 10,
  #             actions: [observe, change_initial_concentration, knockout_species]}

agents:
  do-nothing: {method: do-nothing}
  my-model:
    method: chat
    model: &model {provider: openai, name: your-model}  # or anthropic, gemini; add base_url for a server of your own
    # The paper's code allowed 8,192 output tokens, too few for models that reason: see max_output_tokens.
  my-model-one-shot: {method: chat, one_shot: true, model: *model}  # Figure 5

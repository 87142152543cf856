# A drybench config. As it stands it needs no network and no key. Top-level keys that you leave out take these values.
results_dir: results
seed: 0
repeats: 1        # episodes per agent and task
max_cost_usd: 20  # all that this results folder may ever spend on models

benchmarks:
  networks:   {lab: scigym, source: builtin}  # twelve textbook reaction networks
  enzymes:    {lab: chem, source: published, limit: 4}  # limit: a seeded sample; remove it for all tasks
  genes:      {lab: grn, source: published, limit: 4}
  laws:       {lab: newton, source: published, limit: 4}
  properties: {lab: tiny-properties, source: generated, count: 3}
  dynamics:   {lab: tiny-dynamics, source: generated, count: 3}
  evolution:  {lab: tiny-evolution, source: generated, count: 3}
  # small:    {lab: scigym, source: published, split: small, limit: 10}  # SciGym's systems, from the Hub
  # mine:     {lab: scigym, source: path/to/my/sbml}

agents:
  do-nothing: {method: do-nothing}  # the floor
  reference:  {method: reference}   # an algorithm, with no language model
  # Run `drybench check` before you pay for a model.
  # my-model:
  #   method: chat
  #   benchmarks: [networks]
  #   model: {provider: openai, name: your-model}  # or anthropic, gemini; the key is read from OPENAI_API_KEY
  # my-server:
  #   method: chat
  #   model: {provider: openai, name: my-model, base_url: "http://127.0.0.1:8080/v1", price: {input: 0, output: 0}}

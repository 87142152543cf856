# Snakemake applies this to every run, on top of any --profile, so it holds nothing that a cluster would set.
nolock: true            # drybench locks each episode, and a second run may start beside the first
rerun-incomplete: true  # outputs are free to rebuild, and episodes go on from their journals
keep-going: true        # get as far as possible
scheduler: greedy

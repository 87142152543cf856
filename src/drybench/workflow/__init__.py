"""What the Snakefile and its jobs call."""

import os

# Work is spread over processes, so each takes one BLAS thread. This must be set before numpy is imported.
os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))

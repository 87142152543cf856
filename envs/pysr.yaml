# The interpreter that runs PySR. This build brings its Julia packages, so it fits without a network.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pysr=0.16.8
  - julia<1.11
  - numpy<2
  - pandas<3
  - scikit-learn<1.6

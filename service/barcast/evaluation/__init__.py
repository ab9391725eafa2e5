"""Back-tests, baselines, the edge verdict and reports."""

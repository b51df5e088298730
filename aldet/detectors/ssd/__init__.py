"""SSD with plain or Gaussian-mixture heads, as in Choi et al. 2021."""

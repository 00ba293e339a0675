"""Record how estimators behave on public data, and learn the weights that `Experience` ships."""

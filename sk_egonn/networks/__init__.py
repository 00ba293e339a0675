"""Torch modules, their training, and the scikit-learn regressors that wrap them through skorch."""

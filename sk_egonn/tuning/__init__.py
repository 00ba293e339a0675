"""The optimisers applied to estimators' hyperparameters."""

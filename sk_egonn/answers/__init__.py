"""What a run has found: one posterior, and the recommendation, importances and summary from it."""

"""Models of an outcome with a spread: EGONN, and what lets any regressor stand in for it."""

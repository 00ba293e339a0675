"""Criteria that say what a point is worth, and the search for the point worth most."""

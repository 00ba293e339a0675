"""Dimensions to and from the unit cube, initial designs, constraints."""

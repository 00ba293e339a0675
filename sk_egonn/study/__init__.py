"""The record of a run: its problem, its trials, and where they are kept."""

"""Races on real problems: measured tables, and recordings of real models."""

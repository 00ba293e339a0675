"""Multi-fidelity search, as a wrapper round any sampler. Start at `sampler.py`."""

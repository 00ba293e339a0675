"""The default engine as an Optuna sampler."""

try:
    import optuna  # noqa: F401
except ImportError as error:
    raise ImportError(
        'EGOSampler needs the "optuna" extra: in the project, run pip install ".[optuna]".'
    ) from error

from .sampler import EGOSampler

__all__ = ["EGOSampler"]

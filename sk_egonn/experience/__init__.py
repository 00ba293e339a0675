"""What the package knows of well-known estimators: where to search, and what tends to work."""

from .experience import Experience
from .locating import knows

__all__ = ["Experience", "knows"]

"""Our engine inside other libraries."""

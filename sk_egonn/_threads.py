"""Tiny matrices run fastest on one thread, and give the same bits on any number of cores."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import ThreadpoolController


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_thread() -> Iterator[None]:
    """Limit torch and BLAS inside the block, and give the caller its own counts back."""
    before = torch.get_num_threads()
    if before == 1 and all(pool.num_threads == 1 for pool in _blas().lib_controllers):
        yield  # nested, as most uses are
        return
    torch.set_num_threads(1)
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        torch.set_num_threads(before)

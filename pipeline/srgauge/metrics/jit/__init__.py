"""Numba source and its machine-code cache. Only ``native`` and ``records`` load without Numba."""

"""Compile Numba source to machine code, and load it."""

"""Compiled passes over planes of pixels. ``planes`` and ``launch`` call them, and load without Numba."""

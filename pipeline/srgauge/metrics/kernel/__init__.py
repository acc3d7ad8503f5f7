"""The compiled SSIM kernel. Only ``launch`` and ``records`` load without Numba."""

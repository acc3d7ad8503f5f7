"""Resample pixels with the cubic kernel of MATLAB's ``imresize``."""

"""Metrics that need PyTorch: those that compare two images by a network's features, and pyiqa's.

Only ``convolving``, ``runtime`` and ``streaming`` import PyTorch at the top, and they are imported when a pair is first measured.
"""

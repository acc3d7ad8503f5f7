"""Metrics that need PyTorch: those that compare two images by a network's features, and pyiqa's.

Only ``convolving``, ``runtime`` and ``streaming`` import it at the top. They are imported once a pair is measured.
"""

"""Imported only by the process that workers are forked from."""

import gc
import logging
import signal
from importlib import import_module

# Ctrl-C reaches every process of the terminal. The driver handles it, and stops the workers.
signal.signal(signal.SIGINT, signal.SIG_IGN)

logging.captureWarnings(True)  # decoders warn about files that they read correctly
logging.getLogger().addHandler(logging.NullHandler())

gc.disable()  # imports make many objects and little garbage
for name in ("distributed", "srgauge.engine.tasks", "srgauge.images.formats.png"):
    import_module(name)
import_module("srgauge.engine.courier").build_id()
gc.freeze()
gc.enable()

"""How PyTorch is run: on which device, on how many threads and in which precision. Its settings are put back after."""

import contextlib
import threading
from collections.abc import Iterator
from functools import cache

import torch

from srgauge.metrics.learned.convolving import prepared
from srgauge.metrics.learned.weights import Weights

_loading = threading.Lock()


def device() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")


def on_device(weights: Weights) -> dict[str, torch.Tensor]:
    """Loaded once for all threads of this process."""
    with _loading:
        return _on_device(weights, device())


@cache
def _on_device(weights: Weights, place: torch.device) -> dict[str, torch.Tensor]:
    tensors = {name: tensor.to(place) for name, tensor in weights.load().items()}
    return {name: prepared(tensor) if tensor.ndim == 4 else tensor for name, tensor in tensors.items()}


class _Settings:
    """They are the whole process's, so the first thread to come notes them, and those that leave restore them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users, self._threads, self._precision = 0, 1, "none"

    @contextlib.contextmanager
    def changed(self, *, one_thread: bool) -> Iterator[None]:
        convolutions = torch.backends.mkldnn.conv
        with self._lock:
            threads = torch.get_num_threads()  # a thread's first call would undo a number that it had set
            if not self._users:
                self._threads, self._precision = threads, convolutions.fp32_precision
                convolutions.fp32_precision = "ieee"
            self._users += 1
            if one_thread:
                torch.set_num_threads(1)
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if one_thread:
                    torch.set_num_threads(self._threads)
                if not self._users:
                    convolutions.fp32_precision = self._precision


_settings = _Settings()


@contextlib.contextmanager
def running(*, one_thread: bool) -> Iterator[None]:
    """In float32 and without gradients, whatever a training loop round this has chosen."""
    try:
        with _settings.changed(one_thread=one_thread), torch.no_grad(), torch.autocast(device().type, enabled=False):
            yield
    except torch.OutOfMemoryError as error:
        raise MemoryError(str(error)) from None

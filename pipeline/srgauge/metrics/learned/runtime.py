"""How PyTorch is run: on which device, on how many threads and in which precision. Its settings are put back after."""

import contextlib
import threading
from collections.abc import Iterator
from functools import cache

import torch

from srgauge.metrics.learned.weights import Weights

_loading = threading.Lock()


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def on_device(weights: Weights) -> dict[str, torch.Tensor]:
    """Loaded once for all threads of this process."""
    with _loading:
        return _on_device(weights)


@cache
def _on_device(weights: Weights) -> dict[str, torch.Tensor]:
    layouts = {4: torch.channels_last, 1: torch.contiguous_format}
    return {name: tensor.to(device(), memory_format=layouts[tensor.ndim]) for name, tensor in weights.load().items()}


def convolve(inputs: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor, stride: int) -> torch.Tensor:
    """``conv2d`` of ``(y, x, channel)``, never in TF32. cuDNN's setting for that is one that any thread may change."""
    outputs = torch.ops.aten._convolution(
        inputs[None].permute(0, 3, 1, 2),
        weight,
        bias,
        stride=[stride, stride],
        padding=[0, 0],
        dilation=[1, 1],
        transposed=False,
        output_padding=[0, 0],
        groups=1,
        benchmark=False,
        deterministic=True,
        cudnn_enabled=True,
        allow_tf32=False,
    )
    return outputs[0].permute(1, 2, 0)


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

"""Convolutions of ``(y, x, channel)`` in float32. They take nearly all of a learned metric's time.

On the CPU, PyTorch's already run at the processor's peak. So a 3 x 3 one is done with half as many multiplications, by
Winograd's F(4, 3) down the columns (Lavin and Gray, 2016): six convolutions of 1 x 3 give four rows of outputs.
"""

import torch
from torch import Tensor

ROWS_AT_ONCE = 4

_FEWEST_CHANNELS = 64  # with fewer inputs, mixing the rows costs more than it saves
# How the six kernels of 1 x 3 are mixed from a kernel's three rows, in 24ths.
_MIXES = ((6, 0, 0), (-4, -4, -4), (-4, 4, -4), (1, 2, 4), (1, -2, 4), (0, 0, 24))


def prepared(weight: Tensor) -> Tensor:
    """A kernel as ``convolve`` takes it: channels last, and for Winograd's method a stack of six."""
    if weight.is_cpu and weight.shape[1] >= _FEWEST_CHANNELS and weight.shape[2:] == (3, 3):
        mixes = torch.tensor(_MIXES, dtype=torch.float64, device=weight.device) / 24
        kernels = torch.einsum("ky,oiyx->koxi", mixes, weight.double()).float().contiguous()
        return kernels[:, :, None].permute(0, 1, 4, 2, 3)
    return weight.contiguous(memory_format=torch.channels_last)


def convolve(inputs: Tensor, weight: Tensor, bias: Tensor, stride: int) -> Tensor:
    """Without padding. It is quickest for a multiple of ``ROWS_AT_ONCE`` output rows."""
    return _winograd(inputs, weight, bias) if weight.ndim == 5 else _direct(inputs, weight, bias, stride)


def _winograd(inputs: Tensor, kernels: Tensor, bias: Tensor) -> Tensor:
    height = len(inputs) - 2
    if lacking := -height % ROWS_AT_ONCE:
        inputs = torch.nn.functional.pad(inputs, (0, 0, 0, 0, 0, lacking))
    r0, r1, r2, r3, r4, r5 = inputs.unfold(0, len(kernels), ROWS_AT_ONCE).unbind(-1)

    # The rows are mixed as for a polynomial's values at 1 and -1, 2 and -2, 0 and infinity.
    even, odd = r4.sub(r2, alpha=4), r3.sub(r1, alpha=4)
    plus, minus = _direct(even + odd, kernels[1], bias), _direct(even.sub_(odd), kernels[2])
    even_1, odd_1 = plus + minus, plus.sub_(minus)
    even, odd = r4 - r2, r3 - r1
    plus, minus = _direct(even.add(odd, alpha=2), kernels[3]), _direct(even.sub_(odd, alpha=2), kernels[4])
    even_2, odd_2 = plus + minus, plus.sub_(minus)

    outputs = inputs.new_empty((len(r0), ROWS_AT_ONCE, *plus.shape[1:]))
    at_zero = _direct(r4.add(r0, alpha=4).sub_(r2, alpha=5), kernels[0])
    torch.add(at_zero.add_(even_1), even_2, out=outputs[:, 0])
    torch.add(odd_1, odd_2, alpha=2, out=outputs[:, 1])
    torch.add(even_1, even_2, alpha=4, out=outputs[:, 2])
    at_infinity = _direct(r5.add(r1, alpha=4).sub_(r3, alpha=5), kernels[5])
    torch.add(at_infinity.add_(odd_1), odd_2, alpha=8, out=outputs[:, 3])
    return outputs.flatten(0, 1)[:height]


def _direct(inputs: Tensor, weight: Tensor, bias: Tensor | None = None, stride: int = 1) -> Tensor:
    """``conv2d``, but never in TF32. cuDNN's setting for that is one that any thread may change."""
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

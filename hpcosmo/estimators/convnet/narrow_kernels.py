"""CPU kernels for a convolution with few channels, and for the activation and pooling after it.

Libraries vectorise over channels, and so leave most lanes idle in the paper's first two layers.
These vectorise over space. A cube is taken as one flat row, in which each tap of the kernel is a
fixed offset. Outputs are then planes of out × size values, whose last size − out columns are
meaningless; `valid` masks them. Channels are taken in pairs.
"""

import numpy as np
from numba import float32, uint64

from hpcosmo.compute.kernels import inline, summing_kernel
from hpcosmo.compute.simd import EIGHTH, add_product, filled, load, store

WIDE = 4 * EIGHTH  # outputs computed at a time
TAP_GROUP = 4  # taps whose gradients are summed at a time


@inline
def _correlate(
    target: np.ndarray,
    stride: int,
    length: int,
    source: np.ndarray,
    origin: int,
    offsets: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
) -> None:
    """target[c × stride + p] = bias[c] + Σ weights[c, t] source[origin + p + offsets[t]]."""
    for p in range(0, length, WIDE):
        for c in range(0, len(weights), 2):
            even, odd = filled(bias[c], WIDE), filled(bias[c + 1], WIDE)
            for t in range(len(offsets)):
                x = load(source, origin + p + offsets[t], WIDE)
                even = add_product(even, x, filled(weights[c, t], WIDE))
                odd = add_product(odd, x, filled(weights[c + 1, t], WIDE))
            store(target, c * stride + p, even)
            store(target, (c + 1) * stride + p, odd)


@summing_kernel
def convolve(
    outputs: np.ndarray,
    moments: np.ndarray,
    source: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    bias: np.ndarray,
    valid: np.ndarray,
    size: int,
) -> None:
    """One sample's outputs (x, channel, plane), and each channel's sum and sum of squares."""
    planes, channels, length = outputs.shape
    for x in range(planes):
        _correlate(
            outputs[x].reshape(-1), length, length, source, x * size**2, offsets, weights, bias
        )
        for c in range(channels):
            plane, total, squares = outputs[x, c], float32(0), float32(0)
            for p in range(length):
                total += plane[p] * valid[p]
                squares += plane[p] * plane[p] * valid[p]
            moments[0, c] += total
            moments[1, c] += squares


@summing_kernel
def activate_and_pool(
    pooled: np.ndarray,
    outputs: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    leak: float,
    size: int,
) -> None:
    """The mean over 2³ voxels of leaky(scale × output + shift)."""
    channels, half = pooled.shape[:2]
    both = np.empty(outputs.shape[2], np.float32)
    for x in range(half):
        for c in range(channels):
            near, far, a, b = outputs[2 * x, c], outputs[2 * x + 1, c], scale[c], shift[c]
            for p in range(len(both)):
                first, second = a * near[p] + b, a * far[p] + b
                both[p] = (first if first > 0 else leak * first) + (
                    second if second > 0 else leak * second
                )
            for y in range(half):
                for z in range(half):
                    p = 2 * (y * size + z)
                    upper = both[uint64(p)] + both[uint64(p + 1)]
                    lower = both[uint64(p + size)] + both[uint64(p + size + 1)]
                    pooled[c, x, y, z] = (upper + lower) * float32(0.125)


@inline
def _unpool(plane: np.ndarray, gradient: np.ndarray, size: int) -> None:
    for y in range(len(gradient)):
        for z in range(len(gradient)):
            p, share = 2 * (y * size + z), gradient[y, z] * float32(0.125)
            plane[uint64(p)] = plane[uint64(p + 1)] = share
            plane[uint64(p + size)] = plane[uint64(p + size + 1)] = share


@summing_kernel
def affine_gradients(
    sums: np.ndarray,
    gradient: np.ndarray,
    outputs: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    leak: float,
    size: int,
) -> None:
    """The gradients of scale and shift, from that of the pooled values."""
    channels, half = gradient.shape[:2]
    spread = np.zeros(outputs.shape[2], np.float32)
    for x in range(half):
        for c in range(channels):
            _unpool(spread, gradient[c, x], size)
            a, b, by_scale, by_shift = scale[c], shift[c], float32(0), float32(0)
            for plane in (outputs[2 * x, c], outputs[2 * x + 1, c]):
                for p in range(len(spread)):
                    passed = spread[p] * (float32(1) if a * plane[p] + b > 0 else leak)
                    by_scale += passed * plane[p]
                    by_shift += passed
            sums[0, c] += by_scale
            sums[1, c] += by_shift


@summing_kernel
def output_gradients(
    target: np.ndarray,
    margin: int,
    gradient: np.ndarray,
    by_moment: np.ndarray,
    outputs: np.ndarray,
    scale: np.ndarray,
    shift: np.ndarray,
    leak: float,
    valid: np.ndarray,
    size: int,
) -> None:
    """Through the pooled values and the moments, into (channel, margin + flat cube)."""
    planes, channels, length = outputs.shape
    spread = np.zeros(length, np.float32)
    for c in range(channels):
        a, b, constant, slope = scale[c], shift[c], by_moment[0, c], float32(2) * by_moment[1, c]
        for x in range(planes):
            if x // 2 == gradient.shape[1]:  # an odd last plane is not pooled
                spread[:] = 0
            elif x % 2 == 0:
                _unpool(spread, gradient[c, x // 2], size)
            plane, row = outputs[x, c], target[c, margin + x * size**2 :]
            for p in range(min(length, size**2)):
                passed = spread[p] * (float32(1) if a * plane[p] + b > 0 else leak)
                row[p] = (a * passed + constant + slope * plane[p]) * valid[p]


@summing_kernel
def weight_gradients(
    sums: np.ndarray,
    gradients: np.ndarray,
    margin: int,
    source: np.ndarray,
    offsets: np.ndarray,
    length: int,
) -> None:
    """sums[c, t] = Σ gradients[c, margin + p] source[p + offsets[t]], over p below `length`."""
    lanes = np.empty((2, TAP_GROUP, EIGHTH), np.float32)
    flat = lanes.reshape(-1)
    for c in range(0, len(sums), 2):
        even, odd = gradients[c], gradients[c + 1]
        for t in range(0, len(offsets), TAP_GROUP):
            e0 = e1 = e2 = e3 = o0 = o1 = o2 = o3 = filled(0, EIGHTH)
            for p in range(0, length, EIGHTH):
                e, o = load(even, margin + p, EIGHTH), load(odd, margin + p, EIGHTH)
                x = load(source, p + offsets[t], EIGHTH)
                e0, o0 = add_product(e0, e, x), add_product(o0, o, x)
                x = load(source, p + offsets[t + 1], EIGHTH)
                e1, o1 = add_product(e1, e, x), add_product(o1, o, x)
                x = load(source, p + offsets[t + 2], EIGHTH)
                e2, o2 = add_product(e2, e, x), add_product(o2, o, x)
                x = load(source, p + offsets[t + 3], EIGHTH)
                e3, o3 = add_product(e3, e, x), add_product(o3, o, x)
            for index, total in enumerate((e0, e1, e2, e3, o0, o1, o2, o3)):
                store(flat, index * EIGHTH, total)
            for index in range(2 * TAP_GROUP):
                which, tap = divmod(index, TAP_GROUP)
                sums[c + which, t + tap] = lanes[which, tap].sum()


@summing_kernel
def input_gradients(
    target: np.ndarray, gradients: np.ndarray, margin: int, offsets: np.ndarray, weights: np.ndarray
) -> None:
    """The transposed convolution, into (channel, flat cube padded to whole vectors)."""
    length, no_bias = target.shape[1], np.zeros(len(weights), np.float32)
    _correlate(
        target.reshape(-1), length, length, gradients.reshape(-1), margin, offsets, weights, no_bias
    )

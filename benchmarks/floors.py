"""What the machine can do at best: memory bandwidth and the float32 matrix rate."""

import numpy as np
import torch
from harness import race

from hpcosmo.compute.threads import in_ranges


def main(sizes: list[int]) -> None:
    source, target = np.ones((2, 1 << 27), np.float32)
    matrix, images = torch.rand(2048, 2048), torch.rand(16, 256, 32, 32)
    images, weights = images.to(memory_format=torch.channels_last), torch.rand(256, 256, 3, 3)

    def copy(start: int, stop: int) -> None:
        target[start:stop] = source[start:stop]

    contenders = {
        "copy": lambda: in_ranges(copy, len(source)),
        "product": lambda: matrix @ matrix,
        "convolution": lambda: torch.conv2d(images, weights, padding=1),
    }
    seconds = race(contenders, lambda _: None)
    flops = max(
        2 * 2048**3 / seconds["product"], 2 * 16 * 32**2 * weights.numel() / seconds["convolution"]
    )
    bandwidth = 2 * source.nbytes / seconds["copy"]
    print(f"| Floor | Memory, read plus written | | | | {bandwidth / 1e9:.0f} GB/s |")
    print(f"| Floor | Matrix rate, float32 | | | | {flops / 1e9:.0f} GFLOP/s |")

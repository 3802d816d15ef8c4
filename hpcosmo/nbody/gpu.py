"""The leapfrog step on a GPU, with the host's stencil, differences and update."""

from numba import cuda, float32, int32

from hpcosmo.compute.devices import Array
from hpcosmo.compute.kernels import inline
from hpcosmo.nbody.gravity import around, differences, square_weights
from hpcosmo.nbody.updates import Factors, leap, with_lpt

Nodes = tuple[int, int, int, int]


def add_lpt(
    vectors: Array, own: float, psi: Array, first: float, second: float, period: float
) -> None:
    for n in range(cuda.grid(1), len(vectors), cuda.gridsize(1)):
        vectors[n] = with_lpt(vectors[n], own, psi[0, n], psi[1, n], first, second, period)


def kick_and_drift(
    positions: Array,
    momenta: Array,
    psi: Array,
    potential: Array,
    box_size: float,
    factors: Factors,
) -> None:
    mesh = int32(potential.shape[0])
    scale = float32(mesh) / box_size
    for n in range(cuda.grid(1), len(positions) // 3, cuda.gridsize(1)):
        i, tx = around(positions[3 * n] * scale, mesh)
        j, ty = around(positions[3 * n + 1] * scale, mesh)
        k, tz = around(positions[3 * n + 2] * scale, mesh)
        field = _field(potential, i, j, k, square_weights(tx, ty), tz)
        for axis in range(3):
            at = 3 * n + axis
            state = positions[at], momenta[at], psi[0, at], psi[1, at]
            positions[at], momenta[at] = leap(state, field[axis], factors, box_size)


@inline
def _field(
    nodes: Array, i: Nodes, j: Nodes, k: Nodes, weights: tuple[float, ...], tz: float
) -> tuple[float, float, float]:
    """The compiler drops the loads that the differences do not use."""
    return differences(
        _mix(nodes, i[1], i[2], j[1], j[2], k, weights),
        _mix(nodes, i[0], i[1], j[1], j[2], k, weights),
        _mix(nodes, i[2], i[3], j[1], j[2], k, weights),
        _mix(nodes, i[1], i[2], j[0], j[1], k, weights),
        _mix(nodes, i[1], i[2], j[2], j[3], k, weights),
        tz,
    )


@inline
def _mix(
    nodes: Array, a: int, b: int, c: int, d: int, k: Nodes, w: tuple[float, ...]
) -> tuple[float, ...]:
    def at(z: int) -> float:
        near = w[0] * nodes[a, c, z] + w[1] * nodes[a, d, z]
        return near + w[2] * nodes[b, c, z] + w[3] * nodes[b, d, z]

    return at(k[0]), at(k[1]), at(k[2]), at(k[3])

"""Fourier modes and marks by brute force, in a box of side 1."""

import numpy as np


def waves_within(radius):
    """The integer vectors with 0 < |n| < radius, and their lengths."""
    reach = int(np.ceil(radius)) - 1
    waves = (np.indices((2 * reach + 1,) * 3).reshape(3, -1) - reach).T
    lengths = np.linalg.norm(waves, axis=1)
    kept = (lengths > 0) & (lengths < radius)
    return waves[kept], lengths[kept]


def contrast(waves, positions, weights):
    return np.exp(-2j * np.pi * waves @ positions.T) @ weights / weights.sum()


def shell_means(values, lengths):
    """Over the shells [n, n + 1) from n = 1."""
    shells = lengths.astype(int) - 1
    return np.bincount(shells, values) / np.bincount(shells)


def multipole(ell, power, waves, axis):
    lengths = np.linalg.norm(waves, axis=1)
    legendre = np.polynomial.Legendre.basis(ell)(waves[:, axis] / lengths)
    return (2 * ell + 1) * shell_means(legendre * power, lengths)


def closed_triangles(waves, lengths, edges):
    """By rising triple of shells: the indices (3, triangle) of its modes that add up to 0."""
    shell = np.digitize(lengths, edges) - 1
    shell[shell == len(edges) - 1] = -1
    index = np.full((4 * np.abs(waves).max() + 1,) * 3, -1)
    index[tuple(waves.T)] = np.arange(len(waves))
    first, second = np.indices((len(waves),) * 2).reshape(2, -1)
    sides = np.array([first, second, index[tuple(-(waves[first] + waves[second]).T)]])
    a, b, c = shell[sides]
    sides = sides[:, (sides[2] >= 0) & (a >= 0) & (a <= b) & (b <= c)]
    codes = np.ravel_multi_index(shell[sides], (len(edges),) * 3)
    return {
        tuple(map(int, np.unravel_index(code, (len(edges),) * 3))): sides[:, codes == code]
        for code in np.unique(codes)
    }


def smoothed_density(positions, weights, mesh, radius):
    """1 + δ_R at each point, through dense matrices between the points and the nodes."""
    nodes = np.indices((mesh,) * 3).reshape(3, -1).T

    def apart(first, second):
        return np.abs((first[:, None] - second + mesh / 2) % mesh - mesh / 2)

    cloud = (1 - apart(positions * mesh, nodes)).clip(0).prod(axis=2)
    ball = np.square(apart(nodes, nodes)).sum(axis=2) <= (radius * mesh) ** 2 + 1e-9
    density = weights @ cloud * mesh**3 / weights.sum()
    return cloud @ (ball @ density / ball.sum(axis=1))

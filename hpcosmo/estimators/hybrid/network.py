"""The conv-net's outputs on its own training cubes, made only as good as on other cubes."""

import numpy as np

from hpcosmo.estimators.readout import fit_readout


def without_overfitting(
    outputs: np.ndarray,
    summaries: np.ndarray,
    labels: np.ndarray,
    simulations: np.ndarray,
    seen: np.ndarray,
) -> np.ndarray:
    """The arrays are by cube, and the network was trained on those that `seen` marks.

    Beyond what the summaries foretell, the outputs are u = B m + e, where m is the part of the
    labels that the summaries miss. A network that remembers its cubes has too large a B on them.
    It is scaled to what the other cubes show, less one standard error, and e is widened to theirs.
    """
    both = np.hstack([outputs, labels])
    rest = both - fit_readout(summaries, both, simulations, None)["left_out"]
    news, missed = np.split(rest / rest.std(axis=0).clip(1e-300), [outputs.shape[1]], axis=1)
    claimed = missed @ np.linalg.lstsq(missed[seen], news[seen], rcond=1e-6)[0]
    noise = news - claimed
    size = (claimed[~seen] ** 2).sum() + 1e-300
    # The outputs are strongly correlated, so a simulation counts once.
    repeats = claimed[~seen].size / len(np.unique(simulations[~seen]))
    error = np.sqrt(repeats * (noise[~seen] ** 2).mean() / size)
    share = np.clip((news * claimed)[~seen].sum() / size - error, 0, 1)
    wanted = ((news - share * claimed)[~seen] ** 2).mean(axis=0)
    widening = np.sqrt(wanted / ((noise[seen] ** 2).mean(axis=0) + 1e-300)).clip(1)
    change = (share * claimed + widening * noise - news) * rest.std(axis=0)[: outputs.shape[1]]
    return outputs + seen[:, None] * change

"""What a run will take, before it is queued."""

from hpcosmo.compute.threads import thread_count
from hpcosmo.core.errors import require_positive
from hpcosmo.pipeline.config import ConfigSource, Overrides, load_config
from hpcosmo.pipeline.cost import StageCost, plan_run


def plan(
    config: ConfigSource,
    *,
    overrides: Overrides | None = None,
    ranks: int = 1,
    threads: int | None = None,
) -> dict[str, StageCost]:
    """The `StageCost` of each stage of a run, by name.

    `config` and `overrides` are as for `run`. The job has `ranks` ranks of `threads` threads each,
    by default as many as this process has.
    """
    threads = thread_count() if threads is None else threads
    require_positive("the number of ranks", ranks)
    require_positive("the number of threads", threads)
    return plan_run(load_config(config, overrides), ranks, threads)

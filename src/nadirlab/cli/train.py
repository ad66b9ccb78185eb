"""`nadirlab train`: one run, or a study.

Its imports are late, so that a mistyped setting is answered at once.
"""

import signal
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from omegaconf import DictConfig, OmegaConf

from nadirlab.cli.settings import hydra_session, plain
from nadirlab.cli.sweep import Sweep, read_sweep
from nadirlab.errors import UserError

if TYPE_CHECKING:
    from nadirlab.study.plan import Plan


def run(arguments: Sequence[str]) -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with hydra_session("train"):
        sweep = read_sweep([word for word in arguments if word != "--cfg"])
        if "--cfg" in arguments:
            print(OmegaConf.to_yaml(_settings(sweep.config), resolve=True))
        else:
            _conduct(sweep, plan_sweep(sweep))


def plan_sweep(sweep: Sweep) -> "Plan":
    from nadirlab.study.plan import make_plan
    from nadirlab.study.variants import list_variants

    points = [(plain(_settings(point.config)), point.swept) for point in sweep.points]
    variants = list_variants(points, sweep.variants, sweep.points[0].overrides)
    if (count := len(variants) * len(sweep.seeds)) > 1 and not sweep.multirun:
        raise UserError(
            f"This is a study of {count} trainings. Add -m to run them all, or choose one "
            "with seed= and variant=."
        )
    return make_plan(variants, sweep.seeds)


def _settings(config: DictConfig) -> DictConfig:
    return OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])


def _conduct(sweep: Sweep, plan: "Plan") -> None:
    from nadirlab.cli.launch import launch
    from nadirlab.study import conduct
    from nadirlab.study.progress import watching

    if sweep.config.dry_run:
        print(conduct.describe(plan))
        return
    conduct.prepare(plan)
    with watching(plan.jobs):
        for wait in (False, True):  # first what is free, then what others were working on
            if jobs := [job for job in plan.jobs if not job.settled()]:
                launch(sweep.points[0], jobs, wait)
    conduct.conclude(plan)

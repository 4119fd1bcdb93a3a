"""Runs the estimators of `effects` on a simulated study, in memory and with default settings."""

import numpy as np
import pandas as pd

from spillover.simulators.study import SimulatedStudy
from spillover_graphlib.settings.effects import EffectsSettings
from spillover_training.effects.designs.between_units import Analysis
from spillover_training.effects.learners.cross_fitting import cross_fit
from spillover_training.effects.learners.features import Observations, assemble
from spillover_training.effects.study import Study, check_answerable
from spillover_training.runtime.worker import Worker

SETTINGS = EffectsSettings()


def observe(simulated: SimulatedStudy, seed: int = 0) -> Study:
    posts = simulated.posts
    seen = Observations(
        nodes=simulated.authors,
        graph=simulated.graph(),
        node=posts["author"].to_numpy(),
        treated=posts["treated"].to_numpy(),
        outcome=posts["outcome"].to_numpy(),
        exposure=posts["exposure"].to_numpy(np.float64),
        units=pd.DataFrame(index=posts.index),
    )
    return assemble(seen, SETTINGS.folds, seed)


def analyse(simulated: SimulatedStudy, seed: int = 0, networks=("boosting", "dgrl")) -> Analysis:
    """The headline exactly as the command computes it. DRL plays no part in it."""
    study = observe(simulated, seed)
    check_answerable(study.node, study.treated, study.outcome, "authors")
    learned = cross_fit(Worker(), study, SETTINGS, seed, networks)
    return Analysis.of(study, learned, SETTINGS, seed)

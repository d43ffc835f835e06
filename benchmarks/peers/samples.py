"""The samples of a study, exactly as `doselab simulate` draws them."""

from threadpoolctl import threadpool_limits

from doselab.configs.schema import load_config
from doselab.configs.study_schema import StudyConfig
from doselab.models.errors import InputError
from doselab.pipelines.simulate.study import prepare


def load_study(config):
    try:
        return prepare(StudyConfig(**load_config(config)))
    except InputError as error:
        raise SystemExit(str(error)) from None


def draws(study, replicates):
    """Scenario, replicate and draw. Replicates come in order, so a stopped run has covered every scenario."""
    with threadpool_limits(1):  # the last bit of a matrix product may depend on the threads
        for replicate in range(replicates):
            for name, scenario in study.scenarios.items():
                yield name, replicate, scenario.design.draw(study.seed(replicate))

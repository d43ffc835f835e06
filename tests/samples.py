"""Samples from frames and files, with the roles as keywords."""

from doselab.configs.schema import Reading
from doselab.models.data.preparation import Preparation
from doselab.models.data.validation.names import as_roles
from doselab.pipelines.tables import load_table


def sample_of(source, **keywords):
    reading = {key: keywords.pop(key) for key in Reading.model_fields if key in keywords}
    prepare = Preparation(**keywords.pop("prepare", {}))
    return load_table(source, as_roles(keywords), prepare, **reading)[0]

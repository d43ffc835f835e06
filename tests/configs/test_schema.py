import pytest

from doselab.models.errors import InputError
from doselab.pipelines.fit.config import make_config

ROLES = "data: t.csv\ndose: d\noutcome: y\ncovariates: [a, 2019]\n"


def test_flags_override_a_config_key_by_key(tmp_path):
    (tmp_path / "t.csv").touch()
    (path := tmp_path / "c.yaml").write_text(
        ROLES + "seed: 3\noptions: {ipw: {basis: polynomial, degree: 2}}"
    )
    config = make_config(str(path), {"seed": 0, "options": {"ipw": {"degree": 3}}})
    assert (config.seed, config.options) == (0, {"ipw": {"basis": "polynomial", "degree": 3}})
    assert (config.data, config.covariates) == (str(tmp_path / "t.csv"), ("a", "2019"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ROLES + "wieghts: w", "Did you mean 'weights'"),
        (ROLES.replace("outcome", "outcom"), "Did you mean 'outcome'"),
        (ROLES + "dose: e", "'dose' is set twice"),
        (ROLES + "seed: [", "Cannot read"),
        (ROLES + "seed: -1", "'seed' is -1"),
        ("- a", "key: value"),
        ("dose: d", "Missing DATA"),
    ],
)
def test_a_wrong_config_names_the_cause(tmp_path, text, message):
    (path := tmp_path / "c.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        make_config(str(path), {})


def test_a_misspelt_shipped_name_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'nhefs'"):
        make_config("nhfes", {})

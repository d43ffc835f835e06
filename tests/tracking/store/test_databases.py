import pytest

from doselab.models.errors import DoselabError, InputError
from doselab.tracking.store.databases import connection, database_url


@pytest.mark.parametrize(
    "text",
    [
        "ann:sesame@localhost/runs",
        "mysql://ann:sesame@localhost/runs",
        "postgresql://ann:open@sesame@localhost/runs",
        "postgresql://ann:open@sesame/x@localhost/runs",
        "postgresql://ann:sesame/runs",
        "sqlite://",
    ],
)
def test_a_bad_address_is_refused_without_being_repeated(text):
    with pytest.raises(InputError, match="THE_VARIABLE") as refusal:
        database_url(text, "THE_VARIABLE")
    assert "sesame" not in str(refusal.value)


def test_a_password_in_the_query_is_treated_as_one():
    url = database_url("postgres://ann@localhost/runs?password=sesame&sslmode=require", "--store")
    assert (url.password, str(url)) == ("sesame", "postgresql://ann:***@localhost/runs?sslmode=require")


def test_a_database_that_cannot_be_opened_is_named(tmp_path):
    url = database_url(f"sqlite:///{tmp_path}/absent/runs.db", "--store")
    with pytest.raises(DoselabError, match=r"absent/runs\.db: unable to open"), connection(url):
        pass

import pytest

from doselab.tracking.store.redaction import redact, redact_message


@pytest.mark.parametrize(
    ("text", "safe"),
    [
        ("https://me:pw@host/x", "https://me:***@host/x"),
        ("postgresql+psycopg://me:p@ss/w:d@host:5432/db", "postgresql+psycopg://me:***@host:5432/db"),
        ("redis://:123456@host", "redis://:***@host"),
        ("mssql://me@corp:pw@host/db", "mssql://me@corp:***@host/db"),
        (
            "postgresql://host/db?password=pw&sslmode=require",
            "postgresql://host/db?password=***&sslmode=require",
        ),
        ("https://host/t.csv?X-Amz-Signature=abc", "https://host/t.csv?X-Amz-Signature=***"),
    ],
)
def test_passwords_in_uris_are_masked(text, safe):
    assert redact(text) == safe


@pytest.mark.parametrize("text", ["http://host:5000/models/m@champion", "models:/m@champion", "price:a@b"])
def test_other_text_stays(text):
    assert redact(text) == text


def test_a_password_quoted_alone_is_masked(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql://me:open%20sesame@host/db")
    monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", "correct-horse")
    assert redact_message("bad 'open sesame' or correct-horse") == "bad '***' or ***"

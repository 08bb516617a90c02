"""The whole stack and the command against a broker that takes only TLS with SASL."""

import httpx
import pytest
from typer.testing import CliRunner

from glowplug.config.settings import Settings
from glowplug_cli.local.stack import Stack
from glowplug_cli.main import app
from tests.support.brokers import secure_broker
from tests.support.tastes import taste_dataset, write_files

PASSWORD = "sasl-0f4c9e71"
API_KEY = "api-5d2b8a36"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secure")
    with (
        secure_broker(folder, "glowplug", PASSWORD) as (broker, certificate),
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in {
            "KAFKA": broker.address,
            "KAFKA_SECURITY_PROTOCOL": "SASL_SSL",
            "KAFKA_SASL_USERNAME": "glowplug",
            "KAFKA_SASL_PASSWORD": PASSWORD,
            "KAFKA_SSL_CAFILE": str(certificate),
            "API_KEY": API_KEY,
            "LOG_LEVEL": "DEBUG",
            "PARTITIONS": "1",
            "DEADLINE_SECONDS": "30",
        }.items():
            patch.setenv(f"GLOWPLUG_{name}", value)
        with Stack(folder / "stack", Settings(), restart=False) as running:
            yield running


def glowplug(*arguments, exit_code=0, **variables):
    """What the command prints, which never holds a secret."""
    words = list(map(str, arguments))
    result = CliRunner().invoke(app, words, env=variables, catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    assert PASSWORD not in result.output
    assert API_KEY not in result.output
    return result.output


@pytest.mark.slow
def test_every_client_works_over_tls_and_sasl_and_logs_no_secret(stack, tmp_path):
    glowplug("replay", *write_files(taste_dataset(users=60), tmp_path), "--turns=5")
    assert "served" in glowplug("models")
    glowplug("status", "--port", stack.settings.port)
    glowplug("dead-letters")

    answer = httpx.post(
        f"{stack.url}/v1/recommendations",
        json={"user_id": "ada", "k": 3},
        headers={"X-API-Key": API_KEY},
        timeout=60,
    ).json()
    assert (len(answer["items"]), answer["fallback"]) == (3, False)

    for service in stack.services.values():
        assert service.is_running
        published = service.log_path.read_text() + httpx.get(f"{service.url}/metrics").text
        assert PASSWORD not in published
        assert API_KEY not in published
    assert "served a list" in stack.services["request"].log_path.read_text()


@pytest.mark.parametrize(
    "mistake",
    [{"GLOWPLUG_KAFKA_SASL_PASSWORD": f"not-{PASSWORD}"}, {"GLOWPLUG_KAFKA_SSL_CAFILE": ""}],
    ids=["wrong password", "untrusted certificate"],
)
def test_a_connection_that_cannot_be_authenticated_fails_in_one_line(stack, mistake):
    (line,) = glowplug("models", exit_code=1, **mistake).splitlines()
    assert stack.settings.kafka in line

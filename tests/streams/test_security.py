"""TLS and passwords, against a broker and a Redis that accept nothing less."""

import subprocess

import pytest

from deploy.servers import Kafka, Redis, free_port
from streams.history import read_tracks_topic
from streams.rules_store import RulesStore
from streams.topics import Topic
from tests.servers import Deployment, running, wait_for
from tests.streams.oracle import kept, replayed
from tracking.errors import InputError
from tracking.tables import write_tracks

PASSWORD = "hunter2@/#"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """The two servers, and the settings that reach them."""
    folder = tmp_path_factory.mktemp("tls")
    key, certificate, both = folder / "key.pem", folder / "certificate.pem", folder / "both.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    both.write_text(key.read_text() + certificate.read_text())
    login = f'username="me" password="{PASSWORD}" user_me="{PASSWORD}"'
    kafka_lines = f"""
        listener.security.protocol.map=CLIENTS:SASL_SSL,CONTROLLER:PLAINTEXT
        ssl.keystore.type=PEM
        ssl.keystore.location={both}
        ssl.truststore.type=PEM
        ssl.truststore.location={certificate}
        listener.name.clients.ssl.client.auth=required
        sasl.enabled.mechanisms=PLAIN
        sasl.mechanism.inter.broker.protocol=PLAIN
        listener.name.clients.plain.sasl.jaas.config=\\
            org.apache.kafka.common.security.plain.PlainLoginModule required {login};
    """
    port = free_port()
    redis_lines = f"""
        port 0
        tls-port {port}
        tls-cert-file {certificate}
        tls-key-file {key}
        tls-auth-clients no
        requirepass "{PASSWORD}"
    """
    with running(Kafka, kafka_lines) as kafka, running(Redis, redis_lines, port) as redis:
        environment = {
            "ODDLANE_KAFKA__CA_FILE": str(certificate),
            "ODDLANE_KAFKA__CERTIFICATE_FILE": str(certificate),
            "ODDLANE_KAFKA__KEY_FILE": str(key),
            "ODDLANE_KAFKA__USERNAME": "me",
            "ODDLANE_KAFKA__PASSWORD": PASSWORD,
            "ODDLANE_REDIS__URL": f"rediss://{redis.address}",
            "ODDLANE_REDIS__CA_FILE": str(certificate),
            "ODDLANE_REDIS__PASSWORD": PASSWORD,
        }
        yield kafka, redis, environment


@pytest.fixture
def deployment(secured, tmp_path):
    kafka, redis, environment = secured
    with Deployment(kafka, redis, tmp_path) as deployment:
        deployment.environment |= environment
        yield deployment
        assert not any("hunter2" in command.log for command in deployment.commands)


def test_the_pipeline_runs_over_tls_with_passwords(deployment, traffic, rules, tmp_path):
    write_tracks([traffic], tmp_path / "traffic.parquet")
    RulesStore(deployment.settings).publish("a", rules)
    deployment.start("worker")
    deployment.run("ingest", "traffic.parquet", "--camera", "a")
    deployment.wait_until_processed(Topic.TRACKS, "traffic")
    assert kept(deployment.read(Topic.ANOMALIES)) == replayed("a", traffic, rules)


def test_wrong_passwords_are_reported_and_not_shown(deployment):
    deployment.environment |= {"ODDLANE_KAFKA__PASSWORD": "hunter2?", "ODDLANE_REDIS__PASSWORD": "hunter2?"}
    worker = deployment.start("worker")
    assert "cannot use Redis" in deployment.run("rules", "list", status=1)
    assert "password" in wait_for(lambda: worker.troubles().get("kafka"))
    assert "hunter2" not in worker.get("/health")


def test_a_server_whose_certificate_is_not_trusted_is_refused(deployment):
    del deployment.environment["ODDLANE_KAFKA__CA_FILE"], deployment.environment["ODDLANE_REDIS__CA_FILE"]
    with pytest.raises(OSError, match="certificate verify failed"):
        RulesStore(deployment.settings).cameras()
    with pytest.raises(InputError, match="cannot use Kafka"):
        read_tracks_topic(deployment.settings.kafka, "a")

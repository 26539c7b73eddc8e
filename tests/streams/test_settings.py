import re
from pathlib import Path

import pytest
from msgspec.inspect import DictType, type_info

from oddlane.settings import Settings, load_settings
from tracking.errors import InputError

ROOT = Path(__file__).parents[2]
CLEAN = """
[kafka]
brokers = "one:9092, two:9092"
username = "me"
password = "hunter2"
retention_days = 3

[cameras.High-Street]
source = "rtsp://admin:hunter2@camera.example/"

[cameras.yard]
source = "clips/yard.mp4"

[detector]
name = "models/mine.onnx"
"""


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8", **environment):
        (tmp_path / "oddlane.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "oddlane.toml", environment)

    return load


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("[kafka]", "[Kafka]").replace("retention_days", "Retention-Days"),
        CLEAN.replace("= 3", '= "3"').replace('"one:9092, two:9092"', '["one:9092", "two:9092"]'),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(load, text, tmp_path):
    settings = load(text)
    assert (settings.kafka.addresses, settings.kafka.retention_days) == (["one:9092", "two:9092"], 3)
    assert settings.cameras["High-Street"].source.reveal() == "rtsp://admin:hunter2@camera.example/"
    assert settings.cameras["yard"].source.reveal() == str(tmp_path / "clips/yard.mp4")
    assert settings.detector.name == str(tmp_path / "models/mine.onnx")
    assert settings.storage.folder == tmp_path / "oddlane-data"
    assert "hunter2" not in f"{settings} {settings!r}"


def test_the_environment_overrides_the_file(load):
    settings = load(
        CLEAN,
        ODDLANE_KAFKA__RETENTION_DAYS="0.5",
        ODDLANE_KAFKA__PASSWORD="12345",
        ODDLANE_CAMERAS__HIGH_STREET__SOURCE="rtsp://other.example/",
        ODDLANE_CAMERAS__YARD__REAL_TIME="true",
        ODDLANE_KAFKA__USERNAME="",
    )
    assert (settings.kafka.retention_days, settings.kafka.password.reveal()) == (0.5, "12345")
    assert settings.cameras["High-Street"].source.reveal() == "rtsp://other.example/"
    assert settings.cameras["yard"].real_time
    assert settings.kafka.username == "me"


def test_a_password_turns_tls_on_unless_it_is_turned_off(load):
    assert load("").kafka.tls_context() is None
    assert load(CLEAN).kafka.tls_context().check_hostname
    assert load(CLEAN, ODDLANE_KAFKA__TLS="false").kafka.tls_context() is None


@pytest.mark.parametrize(
    ("text", "environment", "message"),
    [
        ("[kafka]\nbroker = 'a:1'", {}, "kafka.broker is not a setting; did you mean brokers?"),
        ("[cameras.a]\nurl = 'rtsp://x:hunter2@y'", {}, "cameras.a.url is not a setting; there are source,"),
        ("[cameras.a]\nfps = 3", {}, "cameras.a: Object missing required field `source`"),
        ("[cameras.a]\nsource = 'a'\nfps = 0", {}, "cameras.a.fps"),
        ("[[cameras]]\nsource = 'a'", {}, "cameras must be a table"),
        ("[kafka]\ntls = true\nTLS = false", {}, "kafka.tls is given twice"),
        ("kafka.retention_days = 1,5", {}, "line 1"),
        ("kafka.retention_days = '1,5'", {}, "kafka.retention_days"),
        ("kafka.retention_days = nan", {}, "kafka.retention_days"),
        ("kafka.password = hunter2", {}, "not valid TOML"),
        ("kafka.password = 'hunter2'", {}, "username and password go together"),
        ("kafka.brokers = 'me:hunter2@host:9092'", {}, "host:port"),
        ("redis.url = 'hunter2@host'", {}, "must start with redis://"),
        ("a = " + "[" * 10_000, {}, "not valid TOML"),
        ("#" * 2**21, {}, "over 1 MB"),
        ("", {"ODDLANE_KAFKA__PASWORD": "hunter2"}, "kafka.pasword is not a setting; did you mean password?"),
        ("", {"ODDLANE_REDIS_PASSWORD": "hunter2"}, "did you mean ODDLANE_REDIS__PASSWORD?"),
        ("", {"ODDLANE_KAFKA__PARTITIONS": "many"}, "kafka.partitions"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_mistake_is_named_in_one_line_that_holds_no_secret(load, text, environment, message):
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        load(text, **environment)
    assert not re.search(r"\n|hunter2", str(caught.value))


def test_another_encoding_is_refused(load):
    with pytest.raises(InputError, match="not UTF-8"):
        load(CLEAN, "utf-16")


def test_every_setting_is_in_the_manual_and_the_example_file_loads():
    manual = (ROOT / "docs/settings.md").read_text()
    for section in type_info(Settings).fields:
        page = manual.split(f"## [{section.name}")[1].split("\n## ")[0]
        table = section.type.value_type if isinstance(section.type, DictType) else section.type
        assert re.findall(r"^\| `(\w+)`", page, re.M) == [field.name for field in table.fields]
    assert list(load_settings(ROOT / "deploy/oddlane.toml", {}).cameras) == ["high-street"]

"""The settings file: one TOML file, with overrides from the environment. See docs/settings.md."""

import difflib
import os
import re
import tomllib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta
from msgspec.inspect import DictType, StructType, Type, type_info
from msgspec.structs import fields, replace

from streams.settings import Secret, Section, StreamSettings
from tracking.errors import InputError

USUAL_FILE = Path("oddlane.toml")
MAXIMUM_BYTES = 2**20
Table = TypeVar("Table")
Positive = Annotated[float, Meta(gt=0, le=1e6)]


class Source(Secret):
    """A camera's address, which may hold a password, or the path of a device or file."""


class CameraSettings(Section, frozen=True):
    source: Source
    real_time: bool = False
    """Play a file at its own pace, as a camera would send it, instead of flat out."""
    columns: list[str] | None = None
    fps: Annotated[float, Meta(gt=0, le=1000)] | None = None


class DetectorSettings(Section, frozen=True):
    name: str = "detr"
    fast: bool = False
    device: str = "CPU"
    model_folder: Path | None = None
    threads: Annotated[int, Meta(ge=1, le=1024)] | None = None


class SensorSettings(Section, frozen=True):
    mqtt_url: Secret | None = None
    grace_seconds: Annotated[float, Meta(ge=0, le=1e6)] = 60
    """How long a window waits for missing nodes."""


class StorageSettings(Section, frozen=True):
    folder: Path = Path("oddlane-data")
    evidence_folder: Path | None = None
    """Without it, `evidence` inside `folder`."""
    keep_days: Positive = 30
    history_gigabytes: Positive = 2
    evidence_gigabytes: Positive = 10
    spool_megabytes: Positive = 500
    """For each camera: what is kept while Kafka is away."""


class DashboardSettings(Section, frozen=True):
    host: str = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8080
    password: Secret | None = None

    def __post_init__(self) -> None:
        if self.password and len(self.password.reveal()) < 8:
            raise ValueError("password needs at least 8 characters")


class MetricsSettings(Section, frozen=True):
    host: str = "127.0.0.1"


class Settings(StreamSettings, frozen=True):
    cameras: dict[str, CameraSettings] = {}  # noqa: RUF012 (msgspec copies it)
    detector: DetectorSettings = DetectorSettings()
    sensors: SensorSettings = SensorSettings()
    storage: StorageSettings = StorageSettings()
    dashboard: DashboardSettings = DashboardSettings()
    metrics: MetricsSettings = MetricsSettings()


_SINGLE_UNDERSCORE = {
    f"ODDLANE_{section.name}_{key}".upper(): f"ODDLANE_{section.name}__{key}".upper()
    for section in fields(Settings)
    for key in getattr(section.type, "__struct_fields__", ())
    if key != "port"  # Kubernetes sets such a variable for every service
}


def load_settings(path: Path | None = None, environment: Mapping[str, str] = os.environ) -> Settings:
    """Read `path`, or oddlane.toml if there is one here. Paths in it start from the file's folder."""
    if path is None and USUAL_FILE.exists():
        path = USUAL_FILE
    schema = type_info(Settings)
    values = _with_known_keys(_read_toml(path), schema, f"{path}: ") if path else {}
    for variable, value in environment.items():
        if meant := _SINGLE_UNDERSCORE.get(variable):
            raise InputError(f"{variable} is not a setting; did you mean {meant}?")
        # Compose passes a variable that has not been set as an empty one.
        if variable.startswith("ODDLANE_") and "__" in variable and value:
            _override(values, variable, value)
    values = _with_known_keys(values, schema, "in the ODDLANE_ variables, ")
    values.setdefault("storage", {}).setdefault("folder", str(StorageSettings().folder))
    convert = partial(_convert, path.parent if path else Path())
    if str(values.get("detector", {}).get("name")).lower().endswith(".onnx"):
        values["detector"]["name"] = str(convert(Path, values["detector"]["name"]))

    def typed(table: dict[str, Any], kind: type[Table], where: str) -> Table:
        try:
            return msgspec.convert(table, kind, strict=False, dec_hook=convert)
        except msgspec.ValidationError as error:
            problem, _, key = str(error).partition(" - at `$.")
            place = ".".join(filter(None, [where, key.rstrip("`")]))
            raise InputError(f"{path or 'settings'}: {place}: {problem}") from None

    # One at a time, or an error would not say which camera it is in.
    cameras = values.pop("cameras", {})
    cameras = {name: typed(table, CameraSettings, f"cameras.{name}") for name, table in cameras.items()}
    return replace(typed(values, Settings, ""), cameras=_with_usable_names(cameras))


def camera_at(name: str, source: str) -> dict[str, CameraSettings]:
    """A `cameras` table for a source that is named on the command line."""
    return _with_usable_names({name: CameraSettings(Source(source))})


def _with_usable_names(cameras: dict[str, CameraSettings]) -> dict[str, CameraSettings]:
    for name in cameras:
        if not name.isprintable() or not 0 < len(name.encode()) <= 64:
            raise InputError(f"a camera's name must be 1 to 64 bytes of printable text, unlike {name[:70]!r}")
    return cameras


def _read_toml(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = file.read(MAXIMUM_BYTES + 1)
    if len(content) > MAXIMUM_BYTES:
        raise InputError(f"{path} is over 1 MB, which no settings file is")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as that") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from None


def _with_known_keys(values: Any, schema: Type, where: str) -> Any:
    """The same values under their keys' own spelling. A key that is not a setting is refused by name."""
    if not isinstance(schema, StructType | DictType):
        return values
    if not isinstance(values, dict):
        raise InputError(f"{where.rstrip('.')} must be a table of settings")
    if isinstance(schema, DictType):
        return {
            name: _with_known_keys(value, schema.value_type, f"{where}{name}.")
            for name, value in values.items()
        }
    types = {field.name: field.type for field in schema.fields}
    known = {}
    for key, value in values.items():
        name = _plain(key)
        if name not in types:
            near = difflib.get_close_matches(name, types, n=1)
            hint = f"did you mean {near[0]}?" if near else f"there are {', '.join(types)}"
            raise InputError(f"{where}{key} is not a setting; {hint}")
        if name in known:
            raise InputError(f"{where}{name} is given twice")
        known[name] = _with_known_keys(value, types[name], f"{where}{name}.")
    return known


def _override(values: dict[str, Any], variable: str, value: str) -> None:
    """ODDLANE_CAMERAS__HIGH_STREET__SOURCE sets `source` in [cameras.high-street]."""
    *tables, key = variable.removeprefix("ODDLANE_").lower().split("__")
    for table in tables:
        values = values.setdefault(next((name for name in values if _plain(name) == table), table), {})
        if not isinstance(values, dict):
            raise InputError(f"{variable} is not a setting")
    values[key] = value


def _plain(key: str) -> str:
    return re.sub(r"\W", "_", key.lower())


def _convert(folder: Path, kind: type, value: object) -> object:
    if not isinstance(value, str):
        raise TypeError("Expected text in quotes")
    if kind is Path:
        return folder / Path(value).expanduser()
    if kind is Source and "://" not in value and not value.isdecimal():
        return Source(str(folder / Path(value).expanduser()))
    return kind(value)

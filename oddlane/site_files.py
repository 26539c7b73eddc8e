"""A site file: TOML, whose zones and masks may be drawn in GeoJSON files beside it."""

import math
import tomllib
import unicodedata
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from detectors.anomaly import Point
from detectors.traffic.names import BOX
from detectors.traffic.site import Site
from tracking.errors import InputError

MOST_BYTES = 1 << 20
LONGEST_NAME = 80


class Geometry(msgspec.Struct):
    type: str
    coordinates: list = []


class Feature(msgspec.Struct):
    geometry: Geometry
    properties: dict[str, Any] | None = None


def read_site(path: Path) -> Site:
    """Read the settings in docs/formats.md."""
    settings = _lower_keys(path, _load(Path(path), tomllib.loads, "TOML"))
    for key in settings.keys() - set(Site.__struct_fields__):
        nearest = get_close_matches(key, Site.__struct_fields__, 1) or Site.__struct_fields__
        raise InputError(f"{path}: there is no setting {key[:40]!r}; try {', '.join(nearest)}")
    if isinstance(settings.get("names"), dict):
        for key in settings["names"].keys() & set(Site.__struct_fields__):
            raise InputError(f"{path}: {key} stands under [names]; move it above the first [section]")
    if isinstance(settings.get("zones"), str):
        settings["zones"] = _zones(Path(path).parent / settings["zones"])
    if isinstance(settings.get("masks"), str):
        settings["masks"] = [outline for _, outline in _areas(Path(path).parent / settings["masks"])]
    try:
        site = msgspec.convert(settings, Site)
    except msgspec.ValidationError as error:
        raise InputError(f"{path}: {error}") from error
    names = {key: _tidy(path, name) for key, name in site.names.items()}
    zones = [replace(zone, name=_tidy(path, zone.name)) for zone in site.zones]
    zones = [replace(zone, name=BOX) if zone.name.lower() == BOX else zone for zone in zones]
    return replace(site, names=names, zones=zones)


def _tidy(path: Path, name: str) -> str:
    """A name as it goes into sentences, which reach terminals."""
    name = " ".join(unicodedata.normalize("NFC", name).split())
    if not 0 < len(name) <= LONGEST_NAME or any(unicodedata.category(letter) == "Cc" for letter in name):
        raise InputError(f"{path}: {name[:40]!r} is no name of 1 to {LONGEST_NAME} printable characters")
    return name


def _load(path: Path, parse: Callable[[str], Any], language: str) -> Any:
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is over the limit of {MOST_BYTES >> 20} MiB")
    try:
        document = parse(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise InputError(f"{path} is not {language} in UTF-8: {error}") from error
    if not document:
        raise InputError(f"{path} is empty")
    return document


def _lower_keys(path: Path, table: dict[str, Any]) -> dict[str, Any]:
    def lower(value: Any) -> Any:
        if isinstance(value, list):
            return [_lower_keys(path, item) if isinstance(item, dict) else item for item in value]
        return _lower_keys(path, value) if isinstance(value, dict) else value

    lowered = {key.strip().lower(): lower(value) for key, value in table.items()}
    if len(lowered) < len(table):
        raise InputError(f"{path} has a key twice, in different letter case")
    return lowered


def _zones(path: Path) -> list[dict[str, Any]]:
    areas = _areas(path)
    for number, (name, _) in enumerate(areas, 1):
        if not name:
            raise InputError(f"{path}: polygon {number} needs a property called name")
    return [{"name": str(name), "outline": outline} for name, outline in areas]


def _areas(path: Path) -> list[tuple[object, list[Point]]]:
    """Each polygon's name, if it has one, and its outline."""
    document = _load(path, lambda text: msgspec.json.decode(text, type=dict), "GeoJSON")
    areas: list[tuple[object, list[Point]]] = []
    try:
        features = document.get("features", [document if "geometry" in document else {"geometry": document}])
        for number, feature in enumerate(msgspec.convert(features, list[Feature]), 1):
            shape = feature.geometry
            if shape.type not in ("Polygon", "MultiPolygon"):
                raise InputError(f"{path}: feature {number} is a {shape.type[:40]}; draw polygons")
            name = {key.lower(): value for key, value in (feature.properties or {}).items()}.get("name")
            polygons = [shape.coordinates] if shape.type == "Polygon" else shape.coordinates
            for rings in msgspec.convert(polygons, list[list[list[list[float]]]]):
                if len(rings) != 1:
                    raise InputError(
                        f"{path}: feature {number} is empty or has a hole; draw it as plain polygons"
                    )
                outline = msgspec.convert([position[:2] for position in rings[0]], list[Point])
                areas.append((name, outline[:-1] if outline[:1] == outline[-1:] else outline))
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not GeoJSON polygons: {error}") from error
    if not areas:
        raise InputError(f"{path} has no polygons")
    if all(_size(outline) < 0.01 for _, outline in areas):
        raise InputError(f"{path} seems to be in degrees; draw it in the tracks' own pixels or metres")
    return areas


def _size(points: list[Point]) -> float:
    return max((max(axis) - min(axis) for axis in zip(*points, strict=True)), default=math.inf)

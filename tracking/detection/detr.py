"""The default detector: facebook/detr-resnet-50, fetched once and then kept ready to run."""

import hashlib
import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file
from scipy.special import expit, softmax

from tracking.boxes import Detections, from_centres
from tracking.detection import detr_graph
from tracking.detection.coco import road_users
from tracking.detection.runtime import Network, openvino
from tracking.detection.search import FAST_INTERVAL, INTERVAL, NetworkDetector
from tracking.errors import InputError
from tracking.frames import Image

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

REPOSITORY, WEIGHTS = "facebook/detr-resnet-50", "model.safetensors"
PIXELS, FAST_PIXELS = 512 * 640, 448 * 576
MOST_ZOOM = 1.55
"""A small picture is enlarged, since DETR misses small things, but beyond this it gains nothing."""
WEAKEST, STRONG = 0.2, 0.85


def load_detr(model_folder: Path | None, fast: bool, device: str, threads: int | None) -> NetworkDetector:
    pixels, interval = (FAST_PIXELS, FAST_INTERVAL) if fast else (PIXELS, INTERVAL)
    network = Network(_model(find_weights(model_folder)), device, threads)
    return NetworkDetector(Detr(network, pixels), pixels, interval, tiles_per_look=1 if fast else 2)


class Detr:
    def __init__(self, network: Network, pixels: int) -> None:
        self._network, self._pixels = network, pixels
        self._positions = cache(detr_graph.positions)

    def __call__(self, image: Image) -> Detections:
        size = np.array(image.shape[1::-1])
        zoom = min(np.sqrt(self._pixels / size.prod()), MOST_ZOOM)
        cells = np.maximum(np.round(size * zoom / detr_graph.STRIDE), 1)
        width, height = (cells * detr_graph.STRIDE).astype(int).tolist()
        shrinking = size[0] > 1.6 * width
        resized = cv2.resize(
            image, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
        )
        logits, boxes = self._network(resized[None], self._positions(height, width))
        scores = softmax(logits[0], axis=1)[:, 1:]
        return road_users(from_centres(expit(boxes[0])) * np.tile(size, 2), scores, WEAKEST, STRONG)


def find_weights(model_folder: Path | None) -> Path:
    """The hub is contacted only if the weights are neither in `model_folder` nor in its cache."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    if model_folder:
        if not (model_folder / WEIGHTS).is_file():
            raise InputError(f"{model_folder} holds no {WEIGHTS}; copy that of {REPOSITORY} there")
        return model_folder / WEIGHTS
    if isinstance(cached := try_to_load_from_cache(REPOSITORY, WEIGHTS), str):
        return Path(cached)
    try:
        return Path(hf_hub_download(REPOSITORY, WEIGHTS))
    except Exception as error:  # the hub's client raises those of several libraries
        raise InputError(
            f"{REPOSITORY} could not be fetched from Hugging Face ({type(error).__name__}); "
            f"connect once, or give --model-folder with its {WEIGHTS}"
        ) from error


def _model(weights: Path) -> openvino.Model:
    """The graph takes seconds to build, so it is kept beside the hub's cache if that can be written."""
    from huggingface_hub.constants import HF_ASSETS_CACHE

    status = weights.stat()
    recipe = f"{weights.resolve()} {status.st_size} {status.st_mtime_ns} {openvino.__version__}".encode()
    digest = hashlib.blake2b(recipe + Path(detr_graph.__file__).read_bytes(), digest_size=8).hexdigest()
    kept = Path(HF_ASSETS_CACHE) / "oddlane" / digest / "detr.xml"
    if kept.exists():
        return openvino.Core().read_model(kept)
    try:
        model = detr_graph.build(load_file(weights))
    except (SafetensorError, KeyError, RuntimeError) as error:
        raise InputError(f"{weights} does not hold the weights of {REPOSITORY}, or is cut short") from error
    with suppress(OSError, RuntimeError):
        kept.parents[1].mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parents[1]) as drafts:
            draft = Path(drafts) / digest
            draft.mkdir()
            openvino.save_model(model, draft / kept.name, compress_to_fp16=False)
            draft.rename(kept.parent)
    return model

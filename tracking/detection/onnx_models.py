"""A user's own ONNX detector with COCO's classes. The shapes of its outputs tell its family."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.special import expit, softmax

from tracking.boxes import Detections, from_centres
from tracking.detection import detr
from tracking.detection.coco import road_users
from tracking.detection.runtime import CUDA, Inference, Network, cuda_network, openvino
from tracking.detection.search import FAST_INTERVAL, INTERVAL, NetworkDetector
from tracking.errors import InputError
from tracking.frames import Image

USUAL_SIDE = 640
"""For a model that takes pictures of any size."""
COCO = 80
YOLOX_STRIDES = (8, 16, 32)

Outputs = tuple[np.ndarray, ...]
Size = tuple[int, int]


@dataclass(frozen=True)
class Family:
    decode: Callable[[Outputs, Size], tuple[np.ndarray, np.ndarray]]
    """Gives boxes in the input's pixels, and scores for COCO's 80 classes."""
    weakest: float = 0.1
    strong: float = 0.4
    keeps_shape: bool = True
    """Whether it was trained on padded pictures, not stretched ones."""
    rgb: bool = True
    mean: tuple[float, ...] = (0, 0, 0)
    deviation: tuple[float, ...] = (1, 1, 1)


def load_onnx(path: Path, fast: bool, device: str, threads: int | None) -> NetworkDetector:
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    try:
        model = openvino.Core().read_model(path)
        size = _fix_input_size(model, path)
        network = cuda_network(path) if device.upper() == CUDA else Network(model, device, threads)
    except RuntimeError as error:
        raise InputError(f"{path} is not an ONNX model that OpenVINO can run") from error
    picture_type = model.inputs[0].element_type.to_dtype()
    other_inputs = [_fixed_input(port, size) for port in model.inputs[1:]]
    detector = OnnxModel(network, size, _family(model, size, path), picture_type, other_inputs)
    return NetworkDetector(detector, size[0] * size[1], FAST_INTERVAL if fast else INTERVAL, tiles_per_look=1)


@dataclass(frozen=True)
class OnnxModel:
    network: Inference
    size: Size
    family: Family
    picture_type: np.dtype
    other_inputs: list[np.ndarray]

    def __call__(self, image: Image) -> Detections:
        family, (width, height) = self.family, self.size
        scale = np.divide(self.size, image.shape[1::-1])
        if family.keeps_shape:
            scale[:] = scale.min()
        resized = cv2.resize(image, None, fx=scale[0], fy=scale[1])
        canvas = np.full((height, width, 3), 114, np.uint8)
        canvas[: resized.shape[0], : resized.shape[1]] = resized
        blob: np.ndarray = np.array(cv2.split(canvas), np.float32)[None]
        if family.rgb:
            blob = blob[:, ::-1] / 255
        if any(family.mean):
            blob = (blob - np.reshape(family.mean, (3, 1, 1))) / np.reshape(family.deviation, (3, 1, 1))
        outputs = self.network(np.ascontiguousarray(blob, self.picture_type), *self.other_inputs)
        boxes, scores = family.decode(outputs, self.size)
        return road_users(boxes / np.tile(scale, 2), scores, family.weakest, family.strong)


def _fix_input_size(model: openvino.Model, path: Path) -> Size:
    shapes = [
        [side.get_length() if side.is_static else None for side in i.partial_shape] for i in model.inputs
    ]
    if len(shapes[0]) != 4 or shapes[0][1] not in (3, None):
        raise InputError(f"{path} must take a picture as batch x 3 x height x width")
    height, width = (side or USUAL_SIDE for side in shapes[0][2:])
    fixed = [[1, 3, height, width]]
    fixed += [
        [1, 2] if len(shape) == 2 else [1, shape[1] or height, shape[2] or width] for shape in shapes[1:]
    ]
    model.reshape(dict(enumerate(fixed)))
    return width, height


def _fixed_input(port: openvino.Output, size: Size) -> np.ndarray:
    """DETR exports may also take a mask of valid pixels, or the size to which to scale their boxes."""
    values = [size] if len(port.shape) == 2 else np.ones(port.shape)
    return np.asarray(values, port.element_type.to_dtype())


def _family(model: openvino.Model, size: Size, path: Path) -> Family:
    shapes = [[side.get_max_length() for side in output.partial_shape][1:] for output in model.outputs]
    imagenet: dict[str, Any] = {"mean": (0.485, 0.456, 0.406), "deviation": (0.229, 0.224, 0.225)}
    match shapes:
        case [[cells, 85]] if cells == len(_yolox_grid(size)):
            return Family(_yolox, rgb=False)
        case [[_, 85]]:
            return Family(_yolo_v5)
        case [[84, _]]:
            return Family(_yolo_v8)
        case [[_, 6]]:
            return Family(_best_boxes)
        case [[_, 84]]:
            return Family(_ultralytics_detr, keeps_shape=False, strong=0.5)
        case [[_], [_, 4], [_]]:
            return Family(_labels_boxes_scores, keeps_shape=False, strong=0.5)
        case [[_, 92], [_, 4]] | [[_, 4], [_, 92]]:
            return Family(_detr, detr.WEAKEST, detr.STRONG, keeps_shape=False, **imagenet)
        case [[_, 91], [_, 4]] | [[_, 4], [_, 91]]:
            return Family(_detr, keeps_shape=False, strong=0.5, **imagenet)
        case [[_, 80], [_, 4]] | [[_, 4], [_, 80]]:
            return Family(_detr, keeps_shape=False, strong=0.5)
    raise InputError(
        f"{path} gives outputs of {shapes}, not those of a YOLOX, YOLO or DETR with COCO's classes"
    )


@cache
def _yolox_grid(size: Size) -> np.ndarray:
    """Column, row and stride of each cell."""
    width, height = size
    return np.array([(x, y, s) for s in YOLOX_STRIDES for y in range(height // s) for x in range(width // s)])


def _yolox(outputs: Outputs, size: Size) -> tuple[np.ndarray, np.ndarray]:
    likely = outputs[0][0, :, 4] > 0.05
    rows, grid = outputs[0][0, likely], _yolox_grid(size)[likely]
    centred = rows[:, :4]
    if outputs[0][0, -1, 0] < YOLOX_STRIDES[-1] / 2:  # the last cell's x is an offset, not yet pixels
        centred = np.hstack([rows[:, :2] + grid[:, :2], np.exp(rows[:, 2:4])]) * grid[:, 2:]
    return from_centres(centred), rows[:, 4:5] * rows[:, 5:]


def _yolo_v5(outputs: Outputs, size: Size) -> tuple[np.ndarray, np.ndarray]:
    rows = outputs[0][0]
    return from_centres(rows[:, :4]), rows[:, 4:5] * rows[:, 5:]


def _yolo_v8(outputs: Outputs, size: Size) -> tuple[np.ndarray, np.ndarray]:
    rows = outputs[0][0].T
    return from_centres(rows[:, :4]), rows[:, 4:]


def _best_boxes(outputs: Outputs, size: Size) -> tuple[np.ndarray, np.ndarray]:
    rows = outputs[0][0]
    return rows[:, :4], _spread(rows[:, 5], rows[:, 4])


def _labels_boxes_scores(outputs: Outputs, size: Size) -> tuple[np.ndarray, np.ndarray]:
    labels, boxes, scores = (output[0] for output in outputs)
    return boxes, _spread(labels, scores)


def _ultralytics_detr(outputs: Outputs, size: Size) -> tuple[np.ndarray, np.ndarray]:
    rows = outputs[0][0]
    return from_centres(rows[:, :4]) * (size * 2), rows[:, 4:]


def _detr(outputs: Outputs, size: Size) -> tuple[np.ndarray, np.ndarray]:
    boxes, logits = sorted((output[0] for output in outputs), key=lambda output: output.shape[1])
    # Only the first DETR has a class for "nothing"; its successors score each class alone.
    scores = softmax(logits, axis=1) if logits.shape[1] == 92 else expit(logits)
    return from_centres(boxes) * (size * 2), scores if logits.shape[1] == COCO else scores[:, 1:]


def _spread(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return (labels[:, None] == np.arange(COCO)) * scores[:, None]

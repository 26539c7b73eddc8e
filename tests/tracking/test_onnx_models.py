"""Each family of ONNX detector, as a stub that always sees one car in its own layout of outputs."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from scipy.special import logit

from tracking.boxes import CLASSES
from tracking.detection import load_detector, runtime
from tracking.errors import InputError

SIDE, CAR = 128, 2
PICTURE = np.full((128, 256, 3), (10, 20, 30), np.uint8)
BOX = (40, 24, 104, 56)
PADDED, PADDED_CENTRED = (20, 12, 52, 28), (36, 20, 32, 16)
STRETCHED, SHARES = (20, 24, 52, 56), (72 / 256, 40 / 128, 64 / 256, 32 / 128)


def rows(count, *first_row, rest=0.0):
    first = np.hstack(first_row)
    return np.vstack([first, np.full((count - 1, len(first)), rest)])[None]


def car(classes=80, column=CAR, score=0.95, others=0.0):
    return np.where(np.arange(classes) == column, score, others)


def decoded_yolox():
    output = rows(336, PADDED_CENTRED, 1, car())
    output[0, -1, :2] = 112
    return output


FAMILIES = {
    "YOLOX": [rows(336, (4.5, 2.5, np.log(4), np.log(2)), 1, car())],
    "YOLOX, decoded": [decoded_yolox()],
    "YOLOv5": [rows(1008, PADDED_CENTRED, 1, car())],
    "YOLOv8": [rows(336, PADDED_CENTRED, car()).transpose(0, 2, 1)],
    "YOLOv10": [rows(300, PADDED, 0.95, CAR)],
    "Ultralytics RT-DETR": [rows(300, SHARES, car())],
    "D-FINE": [rows(300, CAR)[..., 0], rows(300, STRETCHED), rows(300, 0.95)[..., 0]],
    "DETR": [rows(100, car(92, CAR + 1, 12)), rows(100, SHARES)],
    "RF-DETR": [rows(300, SHARES), rows(300, car(91, CAR + 1, logit(0.95), -9), rest=-9)],
    "RT-DETR": [rows(300, car(80, CAR, logit(0.95), -9), rest=-9), rows(300, SHARES)],
}


def stub(path, outputs, shape=(1, 3, SIDE, SIDE), sizes=False):
    def port(name, dimensions, kind=onnx.TensorProto.FLOAT):
        return helper.make_tensor_value_info(name, kind, dimensions)

    nodes = [
        helper.make_node("ReduceMin", ["picture"], ["least"], keepdims=0),
        helper.make_node("Sub", ["least", "least"], ["zero"]),
        *(helper.make_node("Add", [f"fixed{i}", "zero"], [f"out{i}"]) for i in range(len(outputs))),
    ]
    graph = helper.make_graph(
        nodes,
        "stub",
        [port("picture", shape), *([port("sizes", ("batch", 2), onnx.TensorProto.INT64)] if sizes else [])],
        [port(f"out{i}", output.shape) for i, output in enumerate(outputs)],
        [numpy_helper.from_array(output.astype(np.float32), f"fixed{i}") for i, output in enumerate(outputs)],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return str(path)


@pytest.mark.parametrize("device", ["CPU", "cuda"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_car_is_found_in_the_pictures_own_pixels(tmp_path, monkeypatch, family, device):
    monkeypatch.setattr(runtime, "CUDA_PROVIDER", "CPUExecutionProvider")  # ONNX Runtime, less the GPU
    model = stub(tmp_path / "model.onnx", FAMILIES[family], sizes=family == "D-FINE")
    found = load_detector(model, threads=1, device=device).detect(PICTURE)
    np.testing.assert_allclose(found.boxes, [BOX], atol=1)
    assert CLASSES[found.classes[0]] == "car" and found.scores[0] > 0.8


@pytest.mark.parametrize(
    ("outputs", "shape", "device", "cause"),
    [
        ([np.zeros((1, 1000))], (1, 3, SIDE, SIDE), "CPU", "not those of a YOLOX, YOLO or DETR"),
        (FAMILIES["YOLOv8"], (1, SIDE, SIDE, 3), "CPU", "batch x 3 x height x width"),
        (FAMILIES["YOLOv8"], (1, 3, SIDE, SIDE), "TPU", "there is no device TPU; this machine has CPU"),
        (FAMILIES["YOLOv8"], (1, 3, SIDE, SIDE), "CUDA", "onnxruntime-gpu"),
    ],
)
def test_what_cannot_run_is_refused(tmp_path, monkeypatch, outputs, shape, device, cause):
    monkeypatch.setattr(runtime, "CUDA_PROVIDER", "AbsentExecutionProvider")
    with pytest.raises(InputError, match=cause):
        load_detector(stub(tmp_path / "model.onnx", outputs, shape), device=device)


def test_openvino_runs_without_its_usage_reporter(tmp_path):
    program = """
import sys
from tracking.detection import load_detector
load_detector(sys.argv[1])
print([name for name, module in sys.modules.items() if module and name.startswith("openvino_telemetry")])
"""
    model = stub(tmp_path / "model.onnx", FAMILIES["YOLOv8"])
    assert subprocess.check_output([sys.executable, "-c", program, model], text=True) == "[]\n"

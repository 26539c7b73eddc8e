"""The seam behind which networks run: OpenVINO on CPUs and Intel GPUs, ONNX Runtime on NVIDIA's."""

import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from tracking.errors import InputError

# Both runtimes report usage to their makers unless stopped first. Import them here and nowhere else.
# Older releases of OpenVINO's reporter heed no variable, but OpenVINO does without it.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import openvino  # noqa: E402
from openvino import opset13 as ops  # noqa: E402

__all__ = ["CUDA", "Inference", "Network", "cuda_network", "openvino", "ops"]

CUDA, CUDA_PROVIDER = "CUDA", "CUDAExecutionProvider"
# Pinned threads of several processes would all crowd onto the first cores.
CPU_SETTINGS: dict[str, Any] = {"ENABLE_CPU_PINNING": False}
Inference = Callable[..., tuple[np.ndarray, ...]]
"""From a network's inputs to its outputs."""


class Network:
    """A compiled model. Calls from several cameras take turns, and each gets all the threads."""

    def __init__(self, model: openvino.Model, device: str, threads: int | None) -> None:
        core, device = openvino.Core(), device.upper()
        settings: dict[str, Any] = {"PERFORMANCE_HINT": "LATENCY"}
        if device == "CPU":
            settings |= CPU_SETTINGS | {"INFERENCE_NUM_THREADS": threads or 0}
        elif device == CUDA:
            raise InputError("--device CUDA runs ONNX files only; give one with --detector")
        elif not any(name == device or name.startswith(f"{device}.") for name in core.available_devices):
            raise InputError(
                f"there is no device {device}; this machine has {', '.join(core.available_devices)}"
            )
        self._request = core.compile_model(model, device, settings).create_infer_request()
        self._turn = threading.Lock()

    def __call__(self, *inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        with self._turn:
            return self._request.infer(inputs, share_inputs=True).to_tuple()


def cuda_network(path: Path) -> Inference:
    unavailable = InputError("--device CUDA needs an NVIDIA GPU, its driver and the package onnxruntime-gpu")
    try:
        import onnxruntime
    except ImportError as error:
        raise unavailable from error
    if CUDA_PROVIDER not in onnxruntime.get_available_providers():
        raise unavailable
    session = onnxruntime.InferenceSession(path, providers=[CUDA_PROVIDER])
    if CUDA_PROVIDER not in session.get_providers():  # it has fallen back on the CPU
        raise unavailable
    names = [port.name for port in session.get_inputs()]
    return lambda *inputs: tuple(session.run(None, dict(zip(names, inputs, strict=True))))

"""The seam behind which networks run: OpenVINO on CPUs and Intel GPUs, ONNX Runtime on NVIDIA's."""

import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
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
MOST_STREAMS = 2
"""Each takes memory, and eight 1080p cameras must fit in 1.5 GB."""
Inference = Callable[..., tuple[np.ndarray, ...]]
"""From a network's inputs to its outputs."""


class Network:
    """A compiled model that cameras share.

    One camera gets all the threads. Several are served faster side by side, so the threads are split into
    more streams once calls are seen to overlap.
    """

    def __init__(self, model: openvino.Model, device: str, threads: int | None) -> None:
        self._model, self._device, core = model, device.upper(), openvino.Core()
        self._settings: dict[str, Any] = {"PERFORMANCE_HINT": "LATENCY"}
        self._most_streams = 1
        if self._device == "CPU":
            self._settings |= CPU_SETTINGS | {"INFERENCE_NUM_THREADS": threads or 0}
        elif self._device == CUDA:
            raise InputError("--device CUDA runs ONNX files only; give one with --detector")
        elif not any(self._device in (name, name.partition(".")[0]) for name in core.available_devices):
            raise InputError(
                f"there is no device {self._device}; this machine has {', '.join(core.available_devices)}"
            )
        compiled = self._compile(streams=1)
        if self._device == "CPU":
            self._most_streams = min(compiled.get_property("INFERENCE_NUM_THREADS"), MOST_STREAMS)
        self._callers, self._counting = 0, threading.Lock()

    def __call__(self, *inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        with self._counting:
            self._callers += 1
            if 2 * self._streams <= min(self._callers, self._most_streams):
                self._compile(2 * self._streams)
            idle = self._idle_requests
        request = idle.get()
        try:
            return request.infer(inputs, share_inputs=True).to_tuple()
        finally:
            idle.put(request)
            with self._counting:
                self._callers -= 1

    def _compile(self, streams: int) -> openvino.CompiledModel:
        settings = self._settings | {"NUM_STREAMS": streams}
        compiled = openvino.Core().compile_model(self._model, self._device, settings)
        self._streams, self._idle_requests = streams, SimpleQueue[openvino.InferRequest]()
        for _ in range(streams):
            self._idle_requests.put(compiled.create_infer_request())
        return compiled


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

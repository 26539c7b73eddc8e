"""The seam behind which networks run: OpenVINO, on the device that the user chose."""

import os
import threading
from typing import Any

import numpy as np

from tracking.errors import InputError

# Importing OpenVINO reports usage to Intel unless this is set first. Import it from here and nowhere else.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino
from openvino import opset13 as ops

__all__ = ["Network", "openvino", "ops"]


class Network:
    """A compiled model. Calls from several cameras take turns, and each gets all the threads."""

    def __init__(self, model: openvino.Model, device: str, threads: int | None) -> None:
        core, device = openvino.Core(), device.upper()
        settings: dict[str, Any] = {"PERFORMANCE_HINT": "LATENCY"}
        if device == "CPU":
            # Pinned threads of several processes would all crowd onto the first cores.
            settings |= {"INFERENCE_NUM_THREADS": threads or 0, "ENABLE_CPU_PINNING": False}
        elif not any(name == device or name.startswith(f"{device}.") for name in core.available_devices):
            raise InputError(
                f"there is no device {device}; this machine has {', '.join(core.available_devices)}"
            )
        self._request = core.compile_model(model, device, settings).create_infer_request()
        self._turn = threading.Lock()

    def __call__(self, *inputs: np.ndarray) -> tuple[np.ndarray, ...]:
        with self._turn:
            return self._request.infer(inputs, share_inputs=True).to_tuple()

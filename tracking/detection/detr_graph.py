"""DETR with a ResNet-50 backbone (Carion et al. 2020), built straight from its published weights.

The backbone and the feed-forward layers are nearly all of the work, and run in 8-bit integers. The range
of each of their activations is measured once on a made-up picture of overlapping shapes, whose statistics
are close to those of photographs.
"""

from collections.abc import Mapping
from typing import TypeAlias

import cv2
import numpy as np

from tracking.detection.runtime import Network, openvino, ops
from tracking.frames import Image

Node: TypeAlias = openvino.Node
STRIDE = 32
WIDTH, HEADS, LAYERS = 256, 8, 6
BLOCKS = (3, 4, 6, 3)
BACKBONE = "model.backbone.conv_encoder.model"
WEIGHT_LEVELS = 63
"""Seven bits, since products of eight overflow on processors without VNNI."""


def build(weights: Mapping[str, np.ndarray], quantised: bool = True) -> openvino.Model:
    """From a BGR picture of any size and its `positions`, to the logits of classes and centred boxes."""
    graph = _Graph(weights, _activation_ranges(weights) if quantised else None)
    return openvino.Model([node.output(0) for node in graph.transformer(graph.backbone())], graph.inputs)


def positions(height: int, width: int) -> np.ndarray:
    """The sine encoding of each cell of the backbone's output."""
    channel = np.arange(WIDTH // 2)
    wavelength = 10000 ** (channel // 2 / (WIDTH // 4))
    rows, columns = (
        np.sin(
            np.linspace(0, 2 * np.pi, -(-side // STRIDE) + 1)[1:, None] / wavelength + channel % 2 * np.pi / 2
        )
        for side in (height, width)
    )
    grid = np.concatenate(np.broadcast_arrays(rows[:, None], columns[None]), axis=-1)
    return grid.reshape(1, -1, WIDTH).astype(np.float32)


def _activation_ranges(weights: Mapping[str, np.ndarray]) -> list[float]:
    graph = _Graph(weights, None)
    graph.transformer(graph.backbone())
    peaks = [
        ops.reduce_max(ops.absolute(ops.reshape(node, [-1], False)), 0).output(0)
        for node in graph.activations
    ]
    probe = Network(openvino.Model(peaks, graph.inputs), "CPU", threads=1)
    return [float(peak) for peak in probe(_dead_leaves(384, 480)[None], positions(384, 480))]


def _dead_leaves(height: int, width: int) -> Image:
    random, picture = np.random.default_rng(0), np.full((height, width, 3), 128, np.uint8)
    for size in np.sort(4 / np.sqrt(random.uniform(1e-4, 1, 3000)))[::-1]:
        colour = np.clip(random.uniform(0, 255) + random.normal(0, 30, 3), 0, 255).tolist()
        corner = random.integers((width, height))
        if random.random() < 0.5:
            cv2.circle(picture, corner.tolist(), int(size), colour, cv2.FILLED, cv2.LINE_AA)
        else:
            opposite = (corner + size * random.uniform(0.2, 4, 2)).astype(int)
            cv2.rectangle(picture, corner.tolist(), opposite.tolist(), colour, cv2.FILLED)
    return picture


def _constant(values: object) -> Node:
    return ops.constant(np.asarray(values, np.float32))


class _Graph:
    def __init__(self, weights: Mapping[str, np.ndarray], ranges: list[float] | None) -> None:
        self.inputs = [ops.parameter([1, -1, -1, 3], np.uint8), ops.parameter([1, -1, WIDTH], np.float32)]
        self.activations: list[Node] = []
        self._weights, self._ranges = weights, ranges

    def backbone(self) -> Node:
        x = ops.gather(ops.transpose(ops.convert(self.inputs[0], np.float32), [0, 3, 1, 2]), [2, 1, 0], 1)
        mean, deviation = 255 * np.reshape([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], (2, 1, 3, 1, 1))
        x = self._quantise((x - _constant(mean)) * _constant(1 / deviation), signed=True)
        x = self._relu(self._convolve(x, f"{BACKBONE}.conv1", f"{BACKBONE}.bn1", 2))
        x = ops.max_pool(x, [2, 2], [1, 1], [1, 1], [1, 1], [3, 3]).output(0)
        for stage, blocks in enumerate(BLOCKS, 1):
            for block in range(blocks):
                stride = 2 if block == 0 and stage > 1 else 1
                x = self._bottleneck(x, f"{BACKBONE}.layer{stage}.{block}", stride)
        return self._convolve(x, "model.input_projection")

    def transformer(self, features: Node) -> tuple[Node, Node]:
        positions = self.inputs[1]
        memory = ops.transpose(ops.reshape(features, [1, WIDTH, -1], False), [0, 2, 1])
        for layer in (f"model.encoder.layers.{i}" for i in range(LAYERS)):
            placed = memory + positions
            memory = self._feed_forward(
                self._attend(memory, placed, placed, memory, f"{layer}.self_attn"), layer
            )
        keys = memory + positions
        embeddings = self._weights["model.query_position_embeddings.weight"][None]
        queries, x = _constant(embeddings), _constant(np.zeros_like(embeddings))
        for layer in (f"model.decoder.layers.{i}" for i in range(LAYERS)):
            placed = x + queries
            x = self._attend(x, placed, placed, x, f"{layer}.self_attn")
            x = self._feed_forward(self._attend(x, x + queries, keys, memory, f"{layer}.encoder_attn"), layer)
        box = x = self._normalise(x, "model.decoder.layernorm")
        for i in range(2):
            box = ops.relu(self._linear(box, f"bbox_predictor.layers.{i}"))
        return self._linear(x, "class_labels_classifier"), self._linear(box, "bbox_predictor.layers.2")

    def _bottleneck(self, x: Node, name: str, stride: int) -> Node:
        y = self._relu(self._convolve(x, f"{name}.conv1", f"{name}.bn1"))
        y = self._relu(self._convolve(y, f"{name}.conv2", f"{name}.bn2", stride))
        y = self._convolve(y, f"{name}.conv3", f"{name}.bn3")
        if f"{name}.downsample.0.weight" in self._weights:
            x = self._convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
            x = self._quantise(x, signed=True)
        return self._relu(y + x)

    def _convolve(self, x: Node, name: str, batch_norm: str | None = None, stride: int = 1) -> Node:
        kernel, bias = self._weights[f"{name}.weight"], self._weights.get(f"{name}.bias")
        if batch_norm:
            gain, shift, mean, variance = (
                self._weights[f"{batch_norm}.{part}"]
                for part in ("weight", "bias", "running_mean", "running_var")
            )
            gain = gain / np.sqrt(variance + 1e-5)
            kernel, bias = kernel * gain[:, None, None, None], shift - mean * gain
        padding = [kernel.shape[2] // 2] * 2
        convolved = ops.convolution(x, self._rounded(kernel), [stride] * 2, padding, padding, [1, 1])
        return convolved + _constant(np.reshape(np.asarray(bias), (1, -1, 1, 1)))

    def _rounded(self, weights: np.ndarray) -> Node:
        if not self._ranges:
            return _constant(weights)
        peaks = np.abs(weights).max(axis=tuple(range(1, weights.ndim)), keepdims=True)
        step = peaks.clip(min=1e-8) / WEIGHT_LEVELS
        return ops.convert(ops.constant(np.round(weights / step).astype(np.int8)), np.float32) * _constant(
            step
        )

    def _relu(self, x: Node) -> Node:
        return self._quantise(ops.relu(x), signed=False)

    def _quantise(self, x: Node, signed: bool) -> Node:
        self.activations.append(x)
        if not self._ranges:
            return x
        peak = self._ranges[len(self.activations) - 1]
        low, high = _constant(-peak * 128 / 127 if signed else 0), _constant(peak)
        return ops.fake_quantize(x, low, high, low, high, 256)

    def _attend(self, x: Node, query: Node, key: Node, value: Node, name: str) -> Node:
        def heads(source: Node, part: str) -> Node:
            split = ops.reshape(
                self._linear(source, f"{name}.{part}_proj"), [1, -1, HEADS, WIDTH // HEADS], False
            )
            return ops.transpose(split, [0, 2, 1, 3])

        mixed = ops.scaled_dot_product_attention(heads(query, "q"), heads(key, "k"), heads(value, "v"))
        joined = ops.reshape(ops.transpose(mixed, [0, 2, 1, 3]), [1, -1, WIDTH], False)
        return self._normalise(x + self._linear(joined, f"{name}.out_proj"), f"{name}_layer_norm")

    def _feed_forward(self, x: Node, layer: str) -> Node:
        hidden = self._relu(self._linear(self._quantise(x, signed=True), f"{layer}.fc1", rounded=True))
        return self._normalise(
            x + self._linear(hidden, f"{layer}.fc2", rounded=True), f"{layer}.final_layer_norm"
        )

    def _linear(self, x: Node, name: str, rounded: bool = False) -> Node:
        weights = self._weights[f"{name}.weight"]
        product = ops.matmul(x, self._rounded(weights) if rounded else _constant(weights), False, True)
        return product + _constant(self._weights[f"{name}.bias"])

    def _normalise(self, x: Node, name: str) -> Node:
        scaled = ops.mvn(x, [2], True, 1e-5, "inside_sqrt") * _constant(self._weights[f"{name}.weight"])
        return scaled + _constant(self._weights[f"{name}.bias"])

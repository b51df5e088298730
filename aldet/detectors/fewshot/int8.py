"""DINOv2's layers as one ONNX Runtime graph with 8-bit products, for CPUs.

The graph is written out here, since exporting it would take longer than a small round.
"""

import os
from typing import Any

import torch
from onnx import NodeProto, TensorProto, helper, numpy_helper
from torch import Tensor, nn

MOST_WEIGHT = 63  # seven bits: AVX2 adds two products in 16 bits, and would saturate with eight
FUSED = "com.microsoft"  # the domain of ONNX Runtime's own operators


class Int8Layers:
    def __init__(self, transformer: Any, read: list[int]) -> None:
        """`read` counts the layers whose outputs are wanted from 1."""
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or it reports to its maker, from its import on
        import onnxruntime

        graph, states = _Graph(), ["tokens"]
        heads = transformer.config.num_attention_heads
        for number, layer in enumerate(transformer.encoder.layer):
            states.append(graph.layer(states[-1], layer, heads, first=number == 0))
        self.read = [states[number] for number in read]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.force_spinning_stop", "1")  # torch's turn is next
        model = graph.serialised(transformer.config.hidden_size, self.read)
        self.session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])

    def __call__(self, tokens: Tensor) -> list[Tensor]:
        """(1, N, width) -> the same shape after each layer that is read."""
        states = self.session.run(self.read, {"tokens": tokens.contiguous().numpy()})
        return [torch.from_numpy(each) for each in states]


class _Graph:
    """Each method adds operators, and returns the name of their result."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.weights: list[TensorProto] = []

    def layer(self, x: str, layer: Any, heads: int, first: bool) -> str:
        # By their order, since their names differ between versions of transformers.
        *qkv, out, up, down = (each for each in layer.modules() if isinstance(each, nn.Linear))
        normed = self.norm(x, layer.norm1)
        projected = [self.linear(normed, each) for each in qkv]
        attended = self.node("MultiHeadAttention", *projected, domain=FUSED, num_heads=heads)
        x = self.node("Add", x, self.linear(attended, out, layer.layer_scale1.lambda1))
        # In 8 bits, the first MLP alone would make over a third of the features' error.
        linear = self.exact_linear if first else self.linear
        hidden = self.node("Gelu", linear(self.norm(x, layer.norm2), up))
        return self.node("Add", x, linear(hidden, down, layer.layer_scale2.lambda1))

    def norm(self, x: str, norm: nn.LayerNorm) -> str:
        return self.node("LayerNormalization", x, norm.weight, norm.bias, epsilon=norm.eps)

    def exact_linear(self, x: str, linear: nn.Linear, scale: Tensor | float = 1.0) -> str:
        product = self.node("MatMul", x, linear.weight.T * scale)
        return self.node("Add", product, linear.bias * scale)

    def linear(self, x: str, linear: nn.Linear, scale: Tensor | float = 1.0) -> str:
        """Each output has its own step for the weights. The input's step is found as it runs."""
        steps = linear.weight.abs().amax(dim=1).clamp(min=1e-12) / MOST_WEIGHT
        whole = (linear.weight.T / steps).round().to(torch.int8)
        inputs = x, whole, steps * scale, "", linear.bias * scale
        return self.node("DynamicQuantizeMatMul", *inputs, domain=FUSED)

    def node(self, operator: str, *inputs: str | Tensor, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self.weight(each) for each in inputs]
        result = f"result {len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [result], **attributes))
        return result

    def weight(self, values: Tensor) -> str:
        name = f"weight {len(self.weights)}"
        self.weights.append(numpy_helper.from_array(values.detach().numpy(), name))
        return name

    def serialised(self, width: int, outputs: list[str]) -> bytes:
        first, *last = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, "N", width])
            for name in ["tokens", *dict.fromkeys(outputs)]
        )
        graph = helper.make_graph(self.nodes, "layers", [first], last, self.weights)
        versions = [helper.make_opsetid("", 20), helper.make_opsetid(FUSED, 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=9)
        return bytes(model.SerializeToString())

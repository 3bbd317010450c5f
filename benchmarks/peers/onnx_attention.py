"""Fuses an exported encoder's attention into ONNX Runtime's own operator.

Its optimizer does not recognize what transformers 5 exports.
"""

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper


def fuse(model: ModelProto, heads: int) -> None:
    """It leaves the old nodes for the caller to prune."""
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    makers = {name: node for node in graph.node for name in node.output}
    users = {name: node for node in graph.node for name in node.input}

    def back_to(kind: str, name: str) -> list[NodeProto]:
        """The nodes that lead to `name`, from the last of that kind on."""
        node = makers[name]
        if node.op_type == kind:
            return [node]
        source = next(name for name in node.input if name not in constants)
        return [*back_to(kind, source), node]

    def joined(name: str, nodes: list[NodeProto]) -> str:
        parts = [constants[n] for node in nodes for n in node.input if n in constants]
        values = np.concatenate(list(map(numpy_helper.to_array, parts)), -1)
        graph.initializer.append(numpy_helper.from_array(values, name))
        return name

    added = [
        helper.make_node("Cast", ["attention_mask"], ["mask"], to=TensorProto.INT32)
    ]
    for softmax in [node for node in graph.node if node.op_type == "Softmax"]:
        scores, *steps = back_to("MatMul", softmax.input[0])
        mixing = users[softmax.output[0]]
        # A projection is a MatMul and an Add.
        paths = [back_to("MatMul", name) for name in (*scores.input, mixing.input[1])]
        result = users[users[mixing.output[0]].output[0]]
        # The last sum adds the mask, and one before it MPNet's bias.
        biases = [step.input[1] for step in steps if step.op_type == "Add"][:-1]
        inputs = [
            paths[0][0].input[0],
            joined(f"{softmax.name} weights", [path[0] for path in paths]),
            joined(f"{softmax.name} bias", [path[1] for path in paths]),
            "mask",
            *(["", *biases] if biases else []),
        ]
        added.append(
            helper.make_node(
                "Attention",
                inputs,
                result.output,
                domain="com.microsoft",
                num_heads=heads,
            )
        )
        graph.node.remove(result)
    graph.node.extend(added)

"""A Python-based Triton backend, installed under the names `pytorch` and `onnxruntime`.

The tritonserver that pip can install lacks NVIDIA's C++ backends. With this in their place, production
config.pbtxt files load unchanged, and the protocol, config parser, scheduler and repository are real.
"""

import torch

from barcast.runtimes import triton_backend


class TritonPythonModel(triton_backend.TritonPythonModel):
    def load(self, folder, device):
        if self.config["backend"] == "onnxruntime":
            import onnxruntime

            session = onnxruntime.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])
            return lambda inputs: session.run(self.outputs, dict(zip(self.inputs, inputs, strict=True)))

        network = torch.jit.load(folder / "model.pt", map_location=device)

        @torch.inference_mode()
        def run(inputs):
            outputs = network(*(torch.from_numpy(values).to(device) for values in inputs))
            return [output.cpu().contiguous().numpy() for output in outputs]

        return run

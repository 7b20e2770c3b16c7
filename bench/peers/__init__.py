"""Compares primfuse with ONNX Runtime, OpenVINO, PyTorch, torch.compile and XLA. Run it as `./dev peers`."""

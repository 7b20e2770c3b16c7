"""Compares primfuse with ONNX Runtime, PyTorch, torch.compile and XLA. Run it as `./dev peers`."""

#!/bin/sh
# Checks the kernels and times them, beside torch.compile if PYTHON (default: python3) has PyTorch with CUDA.
set -eu
cd "$(dirname "$0")"
python=${PYTHON:-python3}
: >torch_times.txt
if "$python" -c 'import torch; assert torch.cuda.is_available()' 2>/dev/null; then
  "$python" torch_times.py torch_cases.json >torch_times.txt || echo "torch.compile failed; going on without it" >&2
fi
exec ./check

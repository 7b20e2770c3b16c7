#!/bin/sh
# Checks the kernels and times them, beside PyTorch if PYTHON (default: python3) has it with CUDA.
set -eu
cd "$(dirname "$0")"
python=${PYTHON:-python3}
# The driver compiles each library once and keeps the result, so all cores have it do that first.
cut -d ' ' -f 1 cases.txt | uniq | xargs -P "$(nproc)" -n 4 ./check >/dev/null 2>&1 || true
: >torch_times.txt
if "$python" -c 'import torch; assert torch.cuda.is_available()' 2>/dev/null; then
  "$python" torch_times.py torch_cases.json >torch_times.txt || echo "PyTorch failed; going on without it" >&2
fi
exec ./check

#!/usr/bin/env bash
# From a clean checkout: installs svbrdf into .venv, and checks the GPU. See check_gpu.py.
source "$(dirname "$0")/setup.sh" dev
python scripts/check_gpu.py "$@"

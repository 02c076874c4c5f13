#!/usr/bin/env bash
# Installs what the tests need and runs them. Arguments go to pytest.
source "$(dirname "$0")/setup.sh" dev

# The tests of pages and of glTF skip, and say why, on a machine without Chromium or npm.
if ! command -v "${SVBRDF_CHROMIUM:-chromium}" >/dev/null && command -v apt-get >/dev/null && [ "$(id -u)" = 0 ]; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends chromium >/dev/null
fi
if command -v npm >/dev/null && [ ! -d tests/node_modules ]; then
  npm ci --prefix tests --no-audit --no-fund --silent
fi
OMP_NUM_THREADS=1 python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder "$@"

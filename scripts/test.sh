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
# Blender pins its own numpy, so it gets a folder to itself. Each release has wheels for one Python only.
if [ ! -d .venv/blender ]; then
  rm -rf .venv/blender.partial
  if python -m pip install --quiet --disable-pip-version-check --no-warn-conflicts --no-compile --only-binary :all: \
    --target .venv/blender.partial "bpy>=5,<6"; then
    mv .venv/blender.partial .venv/blender
  else
    echo "bpy could not be installed for this Python, so the tests in Blender will skip" >&2
  fi
fi
# Even without a window, it links to these.
if [ -d .venv/blender ] && command -v apt-get >/dev/null && [ "$(id -u)" = 0 ] &&
  [[ "$(ldd .venv/blender/bpy/__init__.so)" == *"not found"* ]]; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
    libgl1 libsm6 libxfixes3 libxi6 libxkbcommon0 libxrender1 >/dev/null
fi
OMP_NUM_THREADS=1 python -m pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder "$@"

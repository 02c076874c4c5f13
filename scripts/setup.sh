#!/usr/bin/env bash
# Sourced by the other scripts: makes .venv in the checkout and installs svbrdf there, with the extras in $1.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

[ -x .venv/bin/python ] || "${PYTHON:-python3}" -m venv .venv
source .venv/bin/activate
stamp=".venv/installed${1:+-$1}"
if ! cmp -s pyproject.toml "$stamp"; then
  echo "Installing svbrdf into .venv" >&2
  python -m pip install --quiet --disable-pip-version-check --editable ".${1:+[$1]}"
  cp pyproject.toml "$stamp"
fi

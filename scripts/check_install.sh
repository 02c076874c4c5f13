#!/usr/bin/env bash
# Installs the built wheel into a new environment, and uses it there as a user would.
#   scripts/check_install.sh newest   Python 3.13, with the newest dependencies
#   scripts/check_install.sh lowest   Python 3.11, with each dependency at its lower bound
source "$(dirname "$0")/setup.sh" dev

case "${1:-}" in
  newest) version=3.13 resolution=highest ;;
  lowest) version=3.11 resolution=lowest-direct ;;
  *) echo "usage: $0 newest|lowest" >&2 && exit 2 ;;
esac
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# uv takes an installed Python of that version, or downloads one. The variable makes pyenv offer its own.
PYENV_VERSION=$version uv venv --quiet --python $version "$work/venv"
python="$work/venv/bin/python"
# From a copy, since setuptools would pack whatever an earlier build left in the checkout.
mkdir "$work/source" && cp -r svbrdf configs pyproject.toml README.md "$work/source"
uv build --quiet --wheel --python "$python" --out-dir "$work" "$work/source"
uv pip install --quiet --python "$python" --only-binary :all: --resolution $resolution --requirements pyproject.toml
uv pip install --quiet --python "$python" --no-deps "$work"/*.whl
uv pip freeze --quiet --python "$python" | grep -v '^nvidia\|^svbrdf' | xargs

script=$PWD/scripts/use_install.py
cd "$work" && env -u PYTHONPATH "$python" "$script"

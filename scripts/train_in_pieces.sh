#!/usr/bin/env bash
# Trains for at most MINUTES, saves and stops. The same command goes on; the status is 0 once the run has ended.
#
#   scripts/train_in_pieces.sh MINUTES --data materials/ --val captures/ --out runs/real [--steps N]
#
# The other arguments are those of `svbrdf train`. Without --config, it trains the packaged recipe.
set -euo pipefail
minutes=${1:?give the minutes of one piece, then the arguments of svbrdf train}
shift
here=$PWD
command -v svbrdf >/dev/null || source "$(dirname "$0")/setup.sh" ""
cd "$here"
[[ " $* " == *" --config"* ]] || set -- --config packaged "$@"
exec timeout --foreground --preserve-status "${minutes}m" svbrdf train "$@"

#!/usr/bin/env bash
# Installs svbrdf, trains for two minutes on procedural materials, and tests the result.
source "$(dirname "$0")/setup.sh" ""

run=runs/quickstart
svbrdf train --config cpu --minutes 2 --set train.batch=6 --set train.validate_minutes=0.8 --set data.val_count=9 --out "$run"
svbrdf test --model "$run" --data procedural:18 --photos 1,3,5 --out "$run-report"
echo
echo "Report:      $PWD/$run-report/index.html"
echo "TensorBoard: $PWD/.venv/bin/tensorboard --logdir $PWD/$run"

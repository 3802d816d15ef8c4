#!/bin/bash
# usage: slurm_down.sh DIR
# shellcheck disable=SC2015  # skipping is right if either test fails
for d in slurmd slurmctld munged; do
  p=$(cat "$1/$d.pid" 2>/dev/null) && [ "$(cat "/proc/$p/comm" 2>/dev/null)" = "$d" ] || continue
  kill "$p"; for _ in $(seq 50); do [ -d "/proc/$p" ] || break; sleep .2; done
done

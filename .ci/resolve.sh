#!/usr/bin/env bash
# Check, without installing, that each documented installation resolves with PyPI's own torch.
# A CPU build of torch needs only a part of what that CUDA build does, and so hides conflicts.
#
#   .ci/resolve.sh UV PYTHON_VERSION...
set -euo pipefail
cd "$(dirname "$0")/.."

uv=$1
resolve() {
    "$uv" pip compile pyproject.toml --quiet --python-version "$version" \
        --python-platform x86_64-manylinux_2_28 "$@" >/dev/null
    echo "resolves on Python $version: $*"
}
# They mostly wait for the index, so all run at once.
started=()
check() {
    resolve "$@" &
    started+=($!)
}

pinned=--constraint=constraints.txt
wheels=--only-binary=:all: # users need no compiler, but for some peers
for version in "${@:2}"; do
    # What make installs: for demo and test, for cluster, and for benchmark.
    check $pinned $wheels --extra mpich --extra dev
    check $pinned $wheels --extra dev
    check $pinned --extra mpich --extra peers
    # What users give to pip.
    check $wheels --extra mpich
    check $wheels --extra cuda
    check $wheels --extra cuda12
done

status=0
for job in "${started[@]}"; do
    wait "$job" || status=1
done
exit $status

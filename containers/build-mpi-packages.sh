#!/usr/bin/env bash
# Build Horovod and parallel h5py against the MPI at hand, and install them.
#
#   containers/build-mpi-packages.sh [PYTHON]
#
# PYTHON's environment must hold hpcosmo, without the mpich extra. Needs mpicc, g++, cmake and a
# parallel HDF5, which is found through HDF5_DIR, HDF5_PKGCONFIG_NAME or Debian's packages.
# MPICC names another compiler wrapper; HOROVOD_* variables reach Horovod's build.
set -euo pipefail

python=${1:-python3}
constraints=$(dirname "${BASH_SOURCE[0]}")/../constraints.txt
mpicc=${MPICC:-mpicc}
pip() { "$python" -m pip "$@"; }
fail() { echo "$0: $*" >&2; exit 2; }

command -v "$mpicc" >/dev/null || fail "$mpicc was not found; load the site's MPI or set MPICC"
if pip show --quiet mpich 2>/dev/null; then
    fail "the mpich wheel hides the site's MPI; run '$python -m pip uninstall mpich'"
fi

stack=$("$python" -c '
import sys, mpi4py, torch
mpi4py.rc.initialize = False
from mpi4py import MPI
print(MPI.Get_library_version().strip("\0"), torch.__version__, sys.version)')

if [[ -z ${HDF5_DIR:-}${HDF5_PKGCONFIG_NAME:-} ]]; then
    [[ $stack == *"Open MPI"* ]] && flavour=openmpi || flavour=mpich
    pkg-config --exists "hdf5-$flavour" ||
        fail "no parallel HDF5 was found; set HDF5_DIR, or install libhdf5-$flavour-dev"
    export HDF5_PKGCONFIG_NAME=hdf5-$flavour
fi

# Wheels take minutes to build, so they are kept for each combination of what they link to.
pins=$(grep -E '^(h5py|horovod|mpi4py|numpy)==' "$constraints")
key=$({ echo "$stack" "$pins"; env | grep -E '^(HDF5|HOROVOD)_' | sort; } | cksum)
wheels=${HPCOSMO_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/hpcosmo}/wheels/${key%% *}
mkdir -p "$wheels"
build() {
    compgen -G "$wheels/$1-*.whl" >/dev/null ||
        pip wheel --no-build-isolation --no-deps --no-cache-dir --no-binary "$1" \
            --constraint "$constraints" --wheel-dir "$wheels" "$1"
}

pip install --quiet 'setuptools>=77' wheel cython pkgconfig packaging cloudpickle psutil pyyaml cffi
CC=$mpicc HDF5_MPI=ON build h5py

# Horovod asks for C++14, which torch's headers reject; the last -std on the line wins.
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
printf '#!/bin/sh\nexec %s "$@" -std=c++17 -g0\n' "${CXX:-g++}" >"$scratch/c++"
chmod +x "$scratch/c++"
CXX=$scratch/c++ MAKEFLAGS=-j$(nproc) CMAKE_POLICY_VERSION_MINIMUM=3.5 \
    HOROVOD_WITH_PYTORCH=1 HOROVOD_WITH_MPI=1 HOROVOD_WITHOUT_GLOO=1 \
    HOROVOD_WITHOUT_TENSORFLOW=1 HOROVOD_WITHOUT_MXNET=1 build horovod

pip install --quiet --force-reinstall --no-deps "$wheels"/h5py-*.whl "$wheels"/horovod-*.whl
"$python" -c '
import mpi4py
mpi4py.rc.initialize = False
import h5py, horovod.torch
assert h5py.get_config().mpi and horovod.torch.mpi_built()'
echo "Horovod and parallel h5py are installed"

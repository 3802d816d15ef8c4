#!/usr/bin/env bash
# Install hpcosmo, Horovod and parallel h5py into /opt/hpcosmo of a Debian or Ubuntu image.
#
#   containers/install.sh openmpi|mpich cpu|cuda
#   containers/install.sh openmpi|mpich --list-packages
#
# For cuda the image must hold the CUDA toolkit and NCCL. pip's own variables, such as
# PIP_EXTRA_INDEX_URL or PIP_FIND_LINKS, decide which build of torch it takes.
set -euo pipefail

mpi=${1:-} accelerator=${2:-}
if [[ ! $mpi =~ ^(openmpi|mpich)$ || ! $accelerator =~ ^(cpu|cuda|--list-packages)$ ]]; then
    echo "usage: $0 openmpi|mpich cpu|cuda" >&2
    exit 2
fi
packages=(ca-certificates cmake g++ make patchelf pkg-config python3-dev python3-venv)
packages+=("${mpi/openmpi/openmpi-bin}" "lib$mpi-dev" "libhdf5-$mpi-dev")
if [[ $accelerator == --list-packages ]]; then
    echo "${packages[@]}"
    exit
fi
source_folder=$(cd "$(dirname "$0")/.." && pwd)
python=/opt/hpcosmo/bin/python

# As root, because an unprivileged build has no other user to become.
apt() { DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o APT::Sandbox::User=root "$@"; }
apt update
apt install --no-install-recommends "${packages[@]}"
apt clean

# MPICH's standard name is libmpi.so.12, which mpi4py's wheel asks for, and under which sites swap
# in their own MPI. Debian has only libmpich.so.12.
libraries=/usr/lib/$(gcc -print-multiarch)
[[ $mpi != mpich ]] || ln -sf libmpich.so.12 "$libraries/libmpi.so.12"

export PIP_NO_CACHE_DIR=1 HPCOSMO_CACHE=${HPCOSMO_CACHE:-/opt/hpcosmo/build-cache}
python3 -m venv /opt/hpcosmo
"$python" -m pip install --quiet --constraint "$source_folder/constraints.txt" "$source_folder"
if [[ $accelerator == cuda ]]; then
    "$python" -c 'import sys, torch; sys.exit(None if torch.version.cuda else "pip took a CPU torch")'
    cuda_major=$("$python" -c 'import torch; print(torch.version.cuda.split(".")[0])')
    "$python" -m pip install --quiet --constraint "$source_folder/constraints.txt" "numba-cuda[cu$cuda_major]"
    export HOROVOD_GPU_OPERATIONS=NCCL
fi
MPICC=mpicc.$mpi "$source_folder/containers/build-mpi-packages.sh" "$python"
ln -sf /opt/hpcosmo/bin/hpcosmo /usr/local/bin/hpcosmo

# Ranks in separate user namespaces cannot read each other's memory, and fail or hang if they try.
if [[ $mpi == openmpi ]]; then
    echo "btl_vader_single_copy_mechanism = none" >>/etc/openmpi/openmpi-mca-params.conf
else
    mkdir -p /etc/ucx # Debian's MPICH sends through UCX
    printf '%s\n' UCX_POSIX_USE_PROC_LINK=n 'UCX_TLS=^cma' >/etc/ucx/ucx.conf

    # What was linked against Debian's name would load that MPI beside the site's.
    find "$libraries"/lib{hdf5_mpich,mpichcxx,mpichfort}* /opt/hpcosmo/lib/*/site-packages/{h5py,horovod} \
        -type f -name '*.so*' -exec grep -qF libmpich.so.12 {} \; \
        -exec patchelf --replace-needed libmpich.so.12 libmpi.so.12 {} \;
fi
rm -rf /opt/hpcosmo/build-cache /var/lib/apt/lists/*

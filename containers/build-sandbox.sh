#!/usr/bin/env bash
# Build the CPU image without %post or an image registry, for machines that allow neither.
#
#   containers/build-sandbox.sh IMAGE.sif [openmpi|mpich] [DEBIAN_MIRROR]
#
# Needs apptainer and debootstrap. The mirror defaults to the one that apt uses here. The sandbox
# stays beside the image, so a later build only reinstalls hpcosmo.
set -euo pipefail

image=${1:?name the image to build} mpi=${2:-openmpi}
# shellcheck disable=SC2016  # apt expands it
mirror=${3:-$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)}
checkout=$(cd "$(dirname "$0")/.." && pwd)
sandbox=${image%.sif}-$mpi.sandbox

if [[ ! -d $sandbox ]]; then
    mkdir -p "$(dirname "$image")"
    # These two packages create groups, which debootstrap can do and the sandbox cannot.
    printf '%s\n' 'Bootstrap: debootstrap' 'OSVersion: bookworm' "MirrorURL: ${mirror:?name a mirror}" \
        'Include: libibverbs1 openssh-client' \
        '%runscript' 'exec hpcosmo "$@"' >"$sandbox.def"
    apptainer build --sandbox "$sandbox" "$sandbox.def"
fi

# The installation sees the source, a cache of built wheels, and pip's set-up on this machine.
mkdir -p "$sandbox.cache" "$sandbox"/mnt/{source,cache,links}
options=("--bind=$checkout:/mnt/source:ro" "--bind=$sandbox.cache:/mnt/cache")
options+=(--env=HPCOSMO_CACHE=/mnt/cache)
if [[ -d ${PIP_FIND_LINKS:-} ]]; then
    options+=("--bind=$PIP_FIND_LINKS:/mnt/links:ro" --env=PIP_FIND_LINKS=/mnt/links)
fi
if [[ -f ${PIP_CERT:-} ]]; then
    touch "$sandbox/mnt/certificates"
    options+=("--bind=$PIP_CERT:/mnt/certificates:ro")
    options+=(--env={PIP_CERT,REQUESTS_CA_BUNDLE}"=/mnt/certificates")
fi
apptainer exec --userns --writable --no-home --pwd / "${options[@]}" "$sandbox" \
    bash /mnt/source/containers/install.sh "$mpi" cpu
apptainer build --force "$image" "$sandbox"

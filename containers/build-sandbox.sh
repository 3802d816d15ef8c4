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

# The installation sees the source, and whatever pip is set up with on this machine.
binds=()
for path in "$checkout" ${PIP_FIND_LINKS:-} ${PIP_CERT:+"$PIP_CERT"}; do
    [[ -e $path ]] || continue
    inside=/mnt/${#binds[@]}
    binds+=("--bind=$path:$inside:ro")
    if [[ -d $path ]]; then mkdir -p "$sandbox$inside"; else touch "$sandbox$inside"; fi
    [[ $path != "${PIP_CERT:-}" ]] || PIP_CERT=$inside
    [[ $path == "$checkout" || ! -d $path ]] || PIP_FIND_LINKS=${PIP_FIND_LINKS/"$path"/$inside}
done
wheels=$(realpath "$sandbox").cache
mkdir -p "$wheels" "$sandbox/mnt/cache"
HPCOSMO_CACHE=/mnt/cache apptainer exec --userns --writable --no-home --pwd / "${binds[@]}" \
    --bind="$wheels:/mnt/cache" "$sandbox" bash /mnt/0/containers/install.sh "$mpi" cpu
apptainer build --force "$image" "$sandbox"

#!/usr/bin/env bash
# Install the Debian packages that the cluster and image tests need. Run as root.
set -euo pipefail

read -ra packages < <("$(dirname "$0")/../../containers/install.sh" openmpi --list-packages)
packages+=(slurm-wlm munge libpmix-dev shellcheck debootstrap)
if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
    apt-get -qq update
    DEBIAN_FRONTEND=noninteractive apt-get -qq -y install --no-install-recommends "${packages[@]}"
fi

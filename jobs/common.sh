# shellcheck shell=bash
# Sourced by every template: the settings, and `stage`, which runs one hpcosmo command.
# docs/cluster.md lists the HPCOSMO_* variables.
set -euo pipefail

jobs_folder=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
config=${HPCOSMO_CONFIG:-demo}
HPCOSMO_RUN=${HPCOSMO_RUN:-runs/$(basename "$config" .toml)}
# shellcheck disable=SC2034  # for the templates
dataset=${HPCOSMO_DATASET:-$HPCOSMO_RUN/dataset.h5}

site=${HPCOSMO_SITE:-generic}
[[ -f $site ]] || site=$jobs_folder/sites/$site.sh
# Each site's file starts from the generic one, and replaces what differs.
# shellcheck source=jobs/sites/generic.sh
source "$jobs_folder/sites/generic.sh"
# shellcheck source=/dev/null
source "$site"

EXIT_STOPPED=75
signalled=false

# Sets `hpcosmo` to the command that starts the program, in the image or in an environment.
find_hpcosmo() {
    local environment folder
    if [[ -n ${HPCOSMO_IMAGE:-} ]]; then
        export HPCOSMO_CACHE=${HPCOSMO_CACHE:-$HOME/.cache/hpcosmo}
        mkdir -p "$HPCOSMO_RUN" "$(dirname "$dataset")"
        mkdir -p "$HPCOSMO_CACHE" || true # a job can do without it
        for folder in "$PWD" "$HPCOSMO_RUN" "$(dirname "$dataset")" "$HPCOSMO_CACHE"; do
            [[ -d $folder ]] || continue
            APPTAINER_BIND=${APPTAINER_BIND:+$APPTAINER_BIND,}$(realpath -s "$folder")
        done
        [[ ! -f $config ]] || APPTAINER_BIND+=,$(realpath -s "$config")
        export APPTAINER_BIND
        hpcosmo=("${container[@]}" hpcosmo)
    elif [[ -n ${HPCOSMO_ENV:-} ]]; then
        hpcosmo=("$HPCOSMO_ENV/bin/hpcosmo")
    else
        hpcosmo=(hpcosmo)
        for environment in "$jobs_folder"/../.venv{,-cluster}; do
            [[ ! -x $environment/bin/hpcosmo ]] || hpcosmo=("$environment/bin/hpcosmo")
        done
    fi
}

# For Cray sites. mpi4py's wheel asks for libmpi.so.12, which only this module has.
load_cray_mpich_abi() {
    module load cray-mpich-abi
    export LD_LIBRARY_PATH=$CRAY_LD_LIBRARY_PATH${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
}

# SLURM's warning reaches only this shell, which passes it to the ranks.
pass_on_signal() {
    signalled=true
    scancel --signal=USR1 "$SLURM_JOB_ID" 2>/dev/null || true
}

requeue() {
    # A job that its owner cancelled also gets SIGTERM, and must stay cancelled.
    if [[ $(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%T) == RUNNING ]]; then
        echo "stopped on a signal; requeueing job $SLURM_JOB_ID" >&2
        scontrol requeue "$SLURM_JOB_ID"
    fi
    exit $EXIT_STOPPED
}

stage() {
    local status step plugin=${HPCOSMO_SRUN_MPI:-$srun_mpi}
    [[ $plugin != auto ]] || plugin=$("${hpcosmo[@]}" doctor --srun-plugin)
    ! $signalled || requeue
    # --wait ends the other ranks soon after one dies; srun does not inherit --cpus-per-task.
    srun --wait=15 ${plugin:+"--mpi=$plugin"} \
        ${SLURM_CPUS_PER_TASK:+"--cpus-per-task=$SLURM_CPUS_PER_TASK"} \
        "${srun_options[@]}" "${hpcosmo[@]}" "$@" &
    step=$!
    # A signal interrupts `wait`, so wait again for as long as srun lives.
    while wait $step && status=0 || status=$?; kill -0 $step 2>/dev/null; do :; done
    if ((status == EXIT_STOPPED)) || { ((status > 2)) && $signalled; }; then
        requeue
    fi
    return "$status"
}

begin_job() {
    trap pass_on_signal USR1 TERM
    prepare_node
    find_hpcosmo
}

# shellcheck shell=bash disable=SC2034
# Any SLURM cluster. To add a site, copy another file of this folder and set HPCOSMO_SITE.

# What submit.sh passes to sbatch, for the training job and for the others.
train_options=()
other_options=()

srun_mpi=auto # for srun --mpi=; auto asks hpcosmo, and empty keeps the cluster's default
srun_options=()

# What runs a command inside HPCOSMO_IMAGE.
container=(apptainer exec)
[[ ! -e /dev/nvidiactl ]] || container+=(--nv)
container+=("${HPCOSMO_IMAGE:-}")

# Runs once in the batch script: the place for `module load`.
prepare_node() {
    local spool
    spool=$(scontrol show config | awk '$1 == "SlurmdSpoolDir" { print $3 }')
    # PMIx keeps its rendezvous files there, so the image must see it.
    [[ ! -d $spool ]] || APPTAINER_BIND=${APPTAINER_BIND:+$APPTAINER_BIND,}$spool
}

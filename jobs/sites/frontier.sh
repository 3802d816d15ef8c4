# shellcheck shell=bash disable=SC2034
# OLCF Frontier, with `make cluster` or an image built for MPICH. Follows OLCF's documentation;
# never run there. Set SBATCH_ACCOUNT to the project.

other_options=(--nodes="${HPCOSMO_NODES:-1}" --ntasks-per-node=8 --cpus-per-task=7)
other_options+=(--ntasks=$((8 * ${HPCOSMO_NODES:-1})))
train_options=("${other_options[@]}")

srun_mpi=
srun_options=(--gpus-per-task=1 --gpu-bind=closest)
container=(apptainer exec --rocm "${HPCOSMO_IMAGE:-}")

prepare_node() {
    load_cray_mpich_abi
    if [[ -n ${HPCOSMO_IMAGE:-} ]]; then
        # OLCF's modules bind Cray MPICH, ROCm and all that they need into the container.
        module load olcf-container-tools
        module load apptainer-enable-mpi apptainer-enable-gpu
    fi
    # MIOpen's databases fail on shared file systems.
    export MIOPEN_USER_DB_PATH=${TMPDIR:-/tmp}/miopen-$SLURM_JOB_ID
    export MIOPEN_CUSTOM_CACHE_DIR=$MIOPEN_USER_DB_PATH
    mkdir -p "$MIOPEN_USER_DB_PATH"
    export NCCL_SOCKET_IFNAME=${NCCL_SOCKET_IFNAME:-hsn0} # the Slingshot network
}

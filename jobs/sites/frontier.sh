# shellcheck shell=bash disable=SC2034
# OLCF Frontier, with an image built for MPICH. Follows OLCF's documentation; never run there.
# Set SBATCH_ACCOUNT to the project.

other_options=(--nodes="${HPCOSMO_NODES:-1}" --ntasks-per-node=8 --cpus-per-task=7)
other_options+=(--ntasks=$((8 * ${HPCOSMO_NODES:-1})))
train_options=("${other_options[@]}")

srun_mpi=
srun_options=(--gpus-per-task=1 --gpu-bind=closest)
container=(apptainer exec --rocm "${HPCOSMO_IMAGE:-}")

prepare_node() {
    [[ -n ${HPCOSMO_IMAGE:-} ]] || return 0
    module load cray-mpich-abi
    # Debian names the library libmpich.so.12, and Cray libmpi.so.12.
    local alias_folder=$HPCOSMO_RUN/.mpi
    mkdir -p "$alias_folder"
    ln -sf "$CRAY_MPICH_DIR/lib-abi-mpich/libmpi.so.12" "$alias_folder/libmpich.so.12"
    APPTAINER_BIND=${APPTAINER_BIND:+$APPTAINER_BIND,}/opt/cray,/var/spool/slurmd
    APPTAINERENV_LD_LIBRARY_PATH=$(realpath "$alias_folder"):$CRAY_LD_LIBRARY_PATH:$LD_LIBRARY_PATH
    export APPTAINERENV_LD_LIBRARY_PATH
}

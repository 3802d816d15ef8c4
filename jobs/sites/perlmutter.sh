# shellcheck shell=bash disable=SC2034
# NERSC Perlmutter, with `make cluster` or an OCI image, built for MPICH, that Shifter has pulled.
# Follows NERSC's documentation; never run there. Set SBATCH_ACCOUNT to the project.

nodes=${HPCOSMO_NODES:-1}
both=(--qos=regular --nodes="$nodes" --cpus-per-task=32)
train_options=("${both[@]}" --constraint=gpu --ntasks=$((4 * nodes)) --gpus-per-node=4)
other_options=("${both[@]}" --constraint=cpu --ntasks=$((8 * nodes)))

srun_mpi= # Cray MPICH takes the site's default, inside Shifter too
srun_options=(${SLURM_GPUS_ON_NODE:+--gpu-bind=none})
# --module replaces Shifter's default list, in which mpich swaps in Cray MPICH.
container=(shifter "--module=gpu,mpich" --image="${HPCOSMO_IMAGE:-}")

prepare_node() {
    [[ -n ${HPCOSMO_IMAGE:-} ]] || load_cray_mpich_abi
    # Home directories there do not take file locks from compute nodes.
    export HPCOSMO_CACHE=${HPCOSMO_CACHE:-$SCRATCH/hpcosmo-cache}
}

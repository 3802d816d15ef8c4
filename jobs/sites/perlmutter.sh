# shellcheck shell=bash disable=SC2034
# NERSC Perlmutter, where HPCOSMO_IMAGE names an OCI image, built for MPICH, that Shifter has
# pulled. Follows NERSC's documentation; never run there. Set SBATCH_ACCOUNT to the project.

nodes=${HPCOSMO_NODES:-1}
both=(--qos=regular --nodes="$nodes" --cpus-per-task=32)
train_options=("${both[@]}" --constraint=gpu --ntasks=$((4 * nodes)) --gpus-per-node=4)
other_options=("${both[@]}" --constraint=cpu --ntasks=$((8 * nodes)))

srun_mpi=${HPCOSMO_IMAGE:+pmi2}
srun_options=(${SLURM_GPUS_ON_NODE:+--gpu-bind=none})
container=(shifter --module=gpu --image="${HPCOSMO_IMAGE:-}")

prepare_node() {
    # Home directories there do not take file locks from compute nodes.
    export HPCOSMO_CACHE=${HPCOSMO_CACHE:-$SCRATCH/hpcosmo-cache}
}

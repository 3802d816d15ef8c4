#!/bin/bash
#SBATCH --job-name=hpcosmo-preprocess
#SBATCH --ntasks=2
#SBATCH --time=02:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=%x-%j.out
# Bins your own snapshots into the dataset. Arguments go to `hpcosmo preprocess`:
#   sbatch jobs/preprocess.slurm 'sims/*/snapdir_004' --params table.txt --grid 256

# shellcheck source=jobs/common.sh
source "${HPCOSMO_JOBS:-$SLURM_SUBMIT_DIR/jobs}/common.sh" || exit
begin_job

stage preprocess -o "$dataset" "$@"

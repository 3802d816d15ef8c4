#!/bin/bash
#SBATCH --job-name=hpcosmo-simulate
#SBATCH --ntasks=2
#SBATCH --time=02:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=%x-%j.out
# Simulates HPCOSMO_CONFIG into the dataset, and its checks into the run folder.
# Arguments go to `hpcosmo simulate`.

# shellcheck source=jobs/common.sh
source "${HPCOSMO_JOBS:-$SLURM_SUBMIT_DIR/jobs}/common.sh" || exit
begin_job

stage simulate "$config" -o "$dataset" --checks "$HPCOSMO_RUN/checks" "$@"

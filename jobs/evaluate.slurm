#!/bin/bash
#SBATCH --job-name=hpcosmo-evaluate
#SBATCH --ntasks=2
#SBATCH --time=00:30:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=%x-%j.out
# Scores the run folder's models on the test cubes, and writes metrics.json and report.html.

# shellcheck source=jobs/common.sh
source "${HPCOSMO_JOBS:-$SLURM_SUBMIT_DIR/jobs}/common.sh" || exit
begin_job

stage report "$HPCOSMO_RUN"

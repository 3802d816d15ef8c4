#!/bin/bash
#SBATCH --job-name=hpcosmo-double-basis
#SBATCH --ntasks=2
#SBATCH --time=01:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=%x-%j.out
# Fits the double-basis estimator alone, to a dataset that has sets. Each rank needs 5 GB at the
# paper's size, and threads serve as well as ranks. Arguments go to `hpcosmo train`.

# shellcheck source=jobs/common.sh
source "${HPCOSMO_JOBS:-$SLURM_SUBMIT_DIR/jobs}/common.sh" || exit
begin_job

stage train "$dataset" -o "$HPCOSMO_RUN" --estimator double_basis --no-score \
    ${HPCOSMO_CONFIG:+--config "$HPCOSMO_CONFIG"} "$@"

#!/bin/bash
#SBATCH --job-name=hpcosmo-train
#SBATCH --ntasks=2
#SBATCH --time=02:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --output=%x-%j.out
# Trains on the dataset, which is simulated first if there is none.
# Arguments go to `hpcosmo train`.

# shellcheck source=jobs/common.sh
source "${HPCOSMO_JOBS:-$SLURM_SUBMIT_DIR/jobs}/common.sh" || exit
begin_job

# The marker lets a requeued job finish a suite that it began.
marker=$dataset.simulating
if [[ -z ${HPCOSMO_DATASET:-} && (! -e $dataset || -e $marker) ]]; then
    mkdir -p "$HPCOSMO_RUN"
    touch "$marker"
    stage simulate "$config" -o "$dataset"
    rm "$marker"
fi
stage train "$dataset" -o "$HPCOSMO_RUN" --no-score \
    ${HPCOSMO_CONFIG:+--config "$HPCOSMO_CONFIG"} "$@"

#!/usr/bin/env bash
# Queue a whole run as three jobs, each waiting for the one before. Prints their ids.
#
#   jobs/submit.sh [SBATCH_OPTION...]                             simulate, train, evaluate
#   jobs/submit.sh [SBATCH_OPTION...] -- PREPROCESS_ARGUMENT...   preprocess, train, evaluate

HPCOSMO_JOBS=$(cd "$(dirname "$0")" && pwd)
export HPCOSMO_JOBS
# shellcheck source=jobs/common.sh
source "$HPCOSMO_JOBS/common.sh"

own_options=()
while (($#)) && [[ $1 != -- ]]; do
    own_options+=("$1")
    shift
done

previous=
submit() {
    local name=$1 options=("${other_options[@]}")
    shift
    [[ $name != train ]] || options=("${train_options[@]}")
    [[ -z $previous ]] || options+=(--dependency="afterok:$previous" --kill-on-invalid-dep=yes)
    previous=$(sbatch --parsable "${options[@]}" "${own_options[@]}" "$HPCOSMO_JOBS/$name.slurm" "$@")
    previous=${previous%%;*}
    echo "$name $previous"
}

if (($#)); then
    submit preprocess "${@:2}"
else
    submit simulate
fi
submit train
submit evaluate

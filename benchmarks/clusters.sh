#!/usr/bin/env bash
# Cluster masses on P³M halos, with and without interlopers: benchmarks/clusters.sh FOLDER
set -euo pipefail
cd "$1"

hpcosmo simulate workstation -o dataset.h5 --snapshots . --set suite.simulations=4 \
    --set suite.box_size=200 --set suite.solver=p3m --set suite.steps=80 --set suite.pair_reach=4 \
    --set suite.solver_version=1 --set suite.vary_solver=false --set suite.covariance_runs=0 \
    --set prior.ln_1e10_a_s.std=0 \
    --set 'prior.omega_m={low=0.3,high=0.3}'
for snapshot in snapshot_*.hdf5; do
    hpcosmo halos "$snapshot" --least-members 10
done
hpcosmo clusters train ./*.halos.h5 -o interlopers.npz
hpcosmo clusters train ./*.halos.h5 -o members.npz --no-interlopers

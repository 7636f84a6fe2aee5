#!/bin/bash
# One shard for each task of an array, written to FOLDER/shard-I.jsonl:
#
#   sbatch --array=0-15 deploy/slurm.sh FOLDER -m yolo11n.onnx --from list.txt
#
# What follows FOLDER goes to `ortrun infer`. The tasks download nothing, so run
# `ortrun setup`, and `ortrun pull` for a named model, on the login node first.
# To run some shards again, give their number:  SHARDS=16 sbatch --array=3,7 ...
#
#SBATCH --job-name=ortrun
#SBATCH --array=0-15
#SBATCH --cpus-per-task=4
#SBATCH --mem=2G
#SBATCH --time=1:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@60

folder=${1:?usage: sbatch slurm.sh FOLDER ARGUMENT...}
shift

requeue() {
  # Slurm answers with SIGTERM, on which ortrun finishes its line and stops.
  scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" && wait
  exit 143
}
trap requeue USR1 # the time is nearly up

# A cluster that does not confine tasks would otherwise give each one every core.
export GOMAXPROCS=$SLURM_CPUS_PER_TASK
ortrun infer --offline --shard "auto${SHARDS:+/$SHARDS}" --max-errors 1000 \
  -o "$folder/shard-$SLURM_ARRAY_TASK_ID.jsonl" --resume "$@" &
wait $!
code=$?

case $code in
3) exit 0 ;; # the shard is done, and each bad image has its record
137) ((${SLURM_RESTART_COUNT:-0} >= 3)) || requeue ;; # killed
esac
exit $code

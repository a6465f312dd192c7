#!/bin/bash
# One absorber on 4 ranks, requeued until it is done:
#
#     sbatch jobs/absorber.sh MODEL --out DIR [other options of hpcvp run]
#
# Activate hpcvp's environment first; where jobs inherit no variables (SBATCH_EXPORT=NONE), do so in this script.
# SBATCH_* variables win over the options below, and options before the script's name over both, as in
# `sbatch --partition=long --account=quasars --ntasks=8 jobs/absorber.sh ...`.
#SBATCH --job-name=hpcvp
#SBATCH --ntasks=4
#SBATCH --cpus-per-task=1
#SBATCH --time=04:00:00
# Every rank gets SIGUSR1 five minutes before the limit. Do not write B:USR1, which would kill this shell instead.
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --output=hpcvp-%j.log
#SBATCH --open-mode=append

# For the site's MPI, load its module here and name its library, or an installed mpich wheel will win:
#     module load openmpi
#     export MPI4PY_LIBMPI=libmpi.so.40
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
export SLURM_EXPORT_ENV=ALL  # the ranks get these variables, even where the job was submitted with none

# pmi2 suits MPICH, and pmix Open MPI. --wait ends the ranks that are left if one of them dies.
srun --mpi="${SLURM_MPI_TYPE:-pmi2}" --wait=60 hpcvp run "$@"
status=$?

# 75: stopped by the warning, with a checkpoint. 138: warned while still starting. At most 20 requeues.
if (( (status == 75 || status == 138) && ${SLURM_RESTART_COUNT:-0} < 20 )); then
    scontrol requeue "$SLURM_JOB_ID" || echo "Not finished, and not requeued. Submit it again to go on." >&2
fi
exit $status

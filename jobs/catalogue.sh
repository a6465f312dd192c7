#!/bin/bash
# A catalogue as an array of one-rank tasks, each requeued until nothing is left:
#
#     sbatch --array=1-16 jobs/catalogue.sh TABLE --out DIR [other options of hpcvp catalogue]
#
# Activate hpcvp's environment first. The tasks are all alike: each takes the largest absorber that no other has.
# So any number of them will do, and more can be submitted later.
#SBATCH --job-name=hpcvp-catalogue
#SBATCH --array=1-16
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=1
#SBATCH --time=12:00:00
# Every rank gets SIGUSR1 five minutes before the limit. Do not write B:USR1, which would kill this shell instead.
#SBATCH --signal=USR1@300
#SBATCH --requeue
#SBATCH --output=hpcvp-%A_%a.log
#SBATCH --open-mode=append

export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
export SLURM_EXPORT_ENV=ALL  # the ranks get these variables, even where the job was submitted with none

# Tasks of one rank need no MPI. For more, see absorber.sh.
srun --mpi="${SLURM_MPI_TYPE:-pmi2}" --wait=60 hpcvp catalogue "$@"
status=$?

# 75: stopped by the warning, with checkpoints. 138: warned while still starting.
# 137, 139: one absorber killed a rank, and others are left. At most 20 requeues.
if (( (status == 75 || (status >= 137 && status <= 139)) && ${SLURM_RESTART_COUNT:-0} < 20 )); then
    scontrol requeue "${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID" ||
        echo "Not finished, and not requeued. Submit it again to go on." >&2
fi
exit $status

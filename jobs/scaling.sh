#!/bin/bash
# How the speed grows with the number of ranks, up to the job's own:
#
#     sbatch --ntasks=32 jobs/scaling.sh --out DIR [other options of hpcvp scaling]
#
# Activate hpcvp's environment first. For timings free of other jobs, add --exclusive before the script's name.
#SBATCH --job-name=hpcvp-scaling
#SBATCH --ntasks=16
#SBATCH --cpus-per-task=1
#SBATCH --time=01:00:00
#SBATCH --output=hpcvp-scaling-%j.log

# For the site's MPI, load its module here and name its library. Its mpiexec is then the one that is used.
#     module load openmpi
#     export MPI4PY_LIBMPI=libmpi.so.40
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1
export SLURM_EXPORT_ENV=ALL  # the ranks get these variables, even where the job was submitted with none

# No srun here: the command starts mpiexec itself, once for each number of ranks.
hpcvp scaling "$@"

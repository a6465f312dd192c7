"""The HTML report, its figures and its tables. Nothing here needs the input files or MPI."""

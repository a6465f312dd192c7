"""The public functions, which join the packages below. `hpcvp` itself exports them."""

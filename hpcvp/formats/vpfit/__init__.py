"""VPFIT's files: fort.13, fort.26 and fort.18, with atom.dat and vp_setup.dat."""

"""How hpcvp starts another copy of itself."""

import sys

OWN_COMMAND = (sys.executable, "-P", "-m", "hpcvp")  # -P: no file in the working folder stands in for a module

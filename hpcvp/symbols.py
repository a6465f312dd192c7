"""How the two constants are written, by the names of their parameters."""

SYMBOLS = {"dalpha_ppm": "Δα/α", "dmu_ppm": "Δμ/μ"}

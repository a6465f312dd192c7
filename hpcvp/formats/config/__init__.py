"""The TOML config, in and out."""

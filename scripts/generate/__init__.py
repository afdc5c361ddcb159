"""Generate the files that restate the settings, the commands and the Python names."""

"""The command line, one file per command. An option has the name of the Python function's keyword."""

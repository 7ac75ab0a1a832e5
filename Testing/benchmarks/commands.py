"""Times whole commands, with their peak memory."""

import os
import subprocess
import sys
import time

# The child reports its own peak: the one that its parent could read includes the parent's memory at the fork.
_MEASURED = """
import pathlib, re, runpy, sys
try:
    runpy.run_module(sys.argv.pop(1), run_name="__main__")
finally:
    status = pathlib.Path("/proc/self/status")
    print(re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1] if status.exists() else "nan")
"""


def timed_command(title, *arguments, repeats=3, module="shapeprior", **environment):
    """Prints the quickest of a few runs. Memory is known on Linux only."""
    command, times = [sys.executable, "-c", _MEASURED, module, *map(str, arguments)], []
    for _ in range(repeats):
        start = time.perf_counter()
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, env=os.environ | environment)
        times.append(time.perf_counter() - start)
    print(f"{title:<58}{min(times):.2f} s, {float(output.stdout.split()[-1]) / 2**20:.2f} GB", flush=True)
    return min(times)

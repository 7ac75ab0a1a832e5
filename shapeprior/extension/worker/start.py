"""What PythonSlicer runs. The first line of its input says where to answer and where the packages are."""

import json
import os
import sys
from pathlib import Path


def main() -> None:
    # On Windows, loading a DLL can hang while another thread waits on standard input, so requests get their own.
    requests = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    settings = json.loads(requests.readline())
    if settings["packages"]:
        sys.path.insert(0, settings["packages"])

    from shapeprior.extension.worker.server import Server

    Server(requests, Path(settings["answers"])).serve()

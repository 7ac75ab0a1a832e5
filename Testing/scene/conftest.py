from Testing import slicer_host

if slicer_host.is_available():
    from Testing.slicer_host.fixtures import app  # noqa: F401

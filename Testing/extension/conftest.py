from Testing import slicer_host

if slicer_host.is_available():
    from Testing.slicer_host.fixtures import app, balls_panel, dialogs, liver_panel  # noqa: F401

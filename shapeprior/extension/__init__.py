"""What the two Slicer modules share. Each part imports only those before it.

worker   the process that runs the numerics, and what both sides exchange; it has no Qt and no scene
scene    MRML nodes to and from plain arrays; the only code that knows RAS
jobs     work in steps: each reads the scene, calls the worker and writes the scene
logic    the public calls, for the panels and Slicer's Python console
panels   the widgets
"""

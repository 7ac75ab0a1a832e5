"""The collapsible sections of the panel. They hold controls, and leave all work to the logic."""

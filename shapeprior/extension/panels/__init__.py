"""The panel. Its sections hold controls, share one `PanelState`, and leave all work to the logic."""

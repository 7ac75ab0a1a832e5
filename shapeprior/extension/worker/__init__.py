"""The worker process, and the records, folders and packages that Slicer shares with it. No Qt and no scene."""

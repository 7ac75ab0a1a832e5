"""Work that goes on while Slicer stays usable: the queue, the worker process, and the steps of each job."""

"""What runs in the worker process. It has no scene and no Qt."""

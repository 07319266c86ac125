"""Long operations in a worker process. Only job.py may import slicer or qt: the other modules run in the worker."""

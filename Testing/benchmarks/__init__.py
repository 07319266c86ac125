"""Benchmarks. Run one from the repository root: `PYTHONPATH=Testing python -m benchmarks.NAME`.

docs/benchmarks.md, docs/peers.md and docs/papers.md give the commands and their results. Shared code is in `data`
(paths and loaders), `benchmark_utils` (the CLI and cached models), `timing`, `tables` and `degradations`.
"""

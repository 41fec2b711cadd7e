"""Fault tests, after Jepsen: a `workload` runs on a `cluster` through a `proxy`, and the `checker` judges it."""

"""The movielens trainer. `pipeline.py` is its driver, which the agent imports when it preloads this package.

This file imports nothing, because Ray Data's tasks must load `ratings` without torch, and users must load
`recommender` without Ray.
"""

"""Checks that all pods of an attempt come from one spec, one version of the code and one release."""

"""Converts other operators' jobs and runtimes into TrainingJobs and templates, and names what it leaves behind."""

from trainyard.client.importing.conversion import KINDS, Converted, convert, convert_all

__all__ = ["KINDS", "Converted", "convert", "convert_all"]

"""The tables and layers that both networks use, and HugeCTR's files of their weights."""

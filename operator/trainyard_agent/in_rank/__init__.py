"""Code that runs inside users' processes. It must be quick to import, and must not import torch or Ray."""

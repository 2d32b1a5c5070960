"""Reading a pod's state and faults from its JSON."""

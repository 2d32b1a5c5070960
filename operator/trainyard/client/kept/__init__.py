"""Reading what jobs have kept in their stores, with this machine's credentials and no cluster."""

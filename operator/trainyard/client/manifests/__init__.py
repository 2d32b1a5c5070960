"""Reading, checking and printing manifests."""

"""What dlrm and dcn share: click data, the embedding tables, and the training steps."""

"""What happens while a job's pods wait for a queue, for nodes or for their images."""

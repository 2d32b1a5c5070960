"""The agent's part in a warm cluster: it takes code and calls from clients, and hands them to the ranks."""

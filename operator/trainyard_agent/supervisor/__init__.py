"""The agent's own process: it takes the operator's orders, starts and stops the ranks, and reports on them."""

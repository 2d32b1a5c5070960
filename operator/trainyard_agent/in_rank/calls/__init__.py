"""What a rank of a warm cluster runs: it takes calls from its agent, and keeps objects between them."""

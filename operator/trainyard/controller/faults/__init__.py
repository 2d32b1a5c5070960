"""Finding the cause of a fault, and deciding what it costs the job."""

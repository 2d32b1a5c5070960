"""What the agent does once in each pod: install the job's requirements, and check the image and the GPUs."""

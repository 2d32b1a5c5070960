"""Creating a job together with its code and its Secrets."""

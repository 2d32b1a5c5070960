"""Making the training loops of transformers and Lightning save, resume and report, with no edit to a script."""

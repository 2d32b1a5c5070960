"""The model and its training steps, which Ray Train's workers run. Nothing here needs Ray."""

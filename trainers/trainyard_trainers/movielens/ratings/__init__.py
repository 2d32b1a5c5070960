"""Turning files into shuffled ratings. Ray Data's tasks import this package, so nothing in it imports torch."""

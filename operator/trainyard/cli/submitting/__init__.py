"""What trainyard submit does with its flags. It is apart from the verb, so that --help need not import it."""

"""The training loop and its optimisers, for any network."""

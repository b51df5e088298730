"""Sending batches to a Label Studio server, and fetching their labels."""

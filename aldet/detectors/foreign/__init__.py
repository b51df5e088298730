"""What the families share that run another library's detector."""

"""Running long work: progress, locks, saved state, devices and processes."""

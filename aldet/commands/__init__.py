"""The `aldet` command line."""

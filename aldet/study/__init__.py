"""The settings of a study and the steps of its cycles."""

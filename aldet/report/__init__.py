"""Tables, verdicts, figures and the comparison page."""

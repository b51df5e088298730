"""One round of active learning, for a study and for `aldet select`: exclude, score, order."""

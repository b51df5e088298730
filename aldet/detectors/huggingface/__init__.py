"""Any object detector of transformers, as it is or fine-tuned."""

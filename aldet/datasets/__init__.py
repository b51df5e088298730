"""Label formats, splits, images and the generated street scenes."""

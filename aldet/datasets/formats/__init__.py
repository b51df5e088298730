"""One reader for each label format. Each yields frames as its files state them."""

"""One module for each kind of figure. A single run and a comparison share them."""

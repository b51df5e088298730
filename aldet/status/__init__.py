"""How a labelling campaign is going: accuracy, cost, pre-labels, and whether to go on."""

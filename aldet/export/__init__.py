"""Merging the labels of all rounds into one data set to train on."""

"""What the two papers' networks share: a backbone on a fixed canvas, anchors and dropout."""

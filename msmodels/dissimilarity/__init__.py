"""Classification by combining dissimilarities across scales (Li, Duin and Loog)."""

"""Segment one unevenly lit picture from a few strokes, and measure what was found."""

import numpy as np
from skimage import data

from msmodels import MSSLSegmenter
from msmodels.stacking.objects import measure_objects

BACKGROUND, COIN = 0, 1

image = data.coins()
strokes = np.full(image.shape, -1)
strokes[[5, 6, 90, 91, 160, 161, 296, 297], :] = BACKGROUND
for row, column in [(54, 44), (44, 335), (124, 153), (118, 271), (193, 212), (260, 46), (268, 358)]:
    strokes[row - 1 : row + 2, column - 15 : column + 15] = COIN
    strokes[row - 15 : row + 15, column - 1 : column + 2] = COIN

segmentation = MSSLSegmenter().fit([image], [strokes]).segment(image)

coins = measure_objects(segmentation, {COIN: "coin"}).query("pixels > 200")
print(f"{len(coins)} coins, with a median area of {coins['area'].median():.0f} pixels")

"""The colours in which classes are drawn."""

import numpy as np

# Okabe and Ito's colours come first, since they stay distinct with any kind of colour vision.
_HEX = (
    "56b4e9 d55e00 009e73 f0e442 cc79a7 0072b2 e69f00 9467bd 8c564b 17becf "
    "e6194b 3cb44b ffd8b1 4363d8 f032e6 bcf60c 008080 800000 aaffc3 808000"
)
CLASS_COLOURS = np.frombuffer(bytes.fromhex(_HEX), np.uint8).reshape(-1, 3)

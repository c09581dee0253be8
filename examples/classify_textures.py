"""Tell three materials apart from eight tiles of each, and notice a tile that is none of them."""

from skimage import data, util

from msmodels import DissimilarityClassifier, load

materials = {"brick": data.brick(), "grass": data.grass(), "gravel": data.gravel()}
rows = {name: util.view_as_blocks(photograph, (64, 64)) for name, photograph in materials.items()}
labels = [name for name in rows for _ in range(8)]
top, bottom = ([tile for name in rows for tile in rows[name][row]] for row in (0, -1))

DissimilarityClassifier().fit(top, labels).save("materials.msm")

classifier = load("materials.msm")
print(f"accuracy {classifier.score(bottom, labels):.2f}")
print("printed text is novel:", classifier.assess([data.page()[:64, :64]]).novel[0])

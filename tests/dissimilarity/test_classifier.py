import pickle
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from skimage import data
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from msmodels import Descriptor, DissimilarityClassifier, InputError, load, record
from msmodels.descriptors.filter_histograms import LeungMalik
from msmodels.dissimilarity.classifier import labelled_images

PICTURES = {"brick": data.brick(), "grass": data.grass(), "gravel": data.gravel()}
NAMES = np.array(list(PICTURES))


def crops(row, count=5, side=64, factor=1.0):
    images = [
        cv2.resize(picture[row : row + side, 80 * i : 80 * i + side], None, fx=factor, fy=factor)
        for picture in PICTURES.values()
        for i in range(count)
    ]
    return images, NAMES.repeat(count)


TRAIN, TEST = crops(0), crops(200)


@record("tests.row-means")
@dataclass(frozen=True)
class RowMeans(Descriptor):
    scales: tuple[float, ...] = (1.0,)

    def describe(self, image):
        return image.mean(axis=(1, 2))[None]

    def distance(self, queries, references):
        return cdist(queries, references, "chebyshev")


def noisy_rows(labels, gap, seed):
    rows = np.random.default_rng(seed).normal(0.4 + gap * labels[:, None], 0.05, (len(labels), 2))
    return rows[..., None, None]


@pytest.fixture(scope="module")
def fitted():
    return DissimilarityClassifier().fit(*TRAIN)


@pytest.fixture(scope="module")
def probabilities(fitted):
    return fitted.predict_proba(TEST[0])


def leading_descriptor(classifier):
    weighing = classifier.weighing_
    return weighing.sources.names[weighing.accuracies.argmax()]


def test_the_defaults_learn_textures_from_five_images_a_class(fitted, probabilities):
    assert fitted.score(*TEST) > 0.9
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_the_same_defaults_learn_digits():
    digits = load_digits()
    classifier = DissimilarityClassifier().fit(digits.images[:100] / 16, digits.target[:100])
    assert classifier.score(digits.images[100:200] / 16, digits.target[100:200]) > 0.88
    assert leading_descriptor(classifier).endswith("Layout")


@pytest.mark.parametrize("learner", ["svm", "lda"])
def test_the_papers_method_learns_textures_and_survives_saving(learner, tmp_path):
    DissimilarityClassifier.paper(LeungMalik((1.0, 2.0)), "a", learner).fit(*TRAIN).save(tmp_path / "m.msm")
    assert load(tmp_path / "m.msm").score(*TEST) > 0.7


def test_reloaded_and_unpickled_equal_fitted(fitted, probabilities, tmp_path):
    fitted.save(tmp_path / "model.msm")
    for copy in (load(tmp_path / "model.msm"), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(copy.predict_proba(TEST[0]), probabilities)


def test_neither_the_order_of_images_nor_the_number_of_threads_matters(fitted, probabilities):
    for n_jobs in (1, 3):
        other = clone(fitted).set_params(n_jobs=n_jobs).fit(TRAIN[0][::-1], TRAIN[1][::-1])
        np.testing.assert_array_equal(other.predict_proba(TEST[0]), probabilities)


def test_a_prediction_does_not_depend_on_its_batch(fitted, probabilities):
    alone = [fitted.predict_proba([image])[0] for image in TEST[0][::4]]
    np.testing.assert_allclose(alone, probabilities[::4], atol=1e-3)


def test_the_type_of_an_image_does_not_matter(fitted):
    image = TEST[0][0]
    found = fitted.predict_proba([image, image / 255, image * np.uint16(257), np.dstack([image] * 3)])
    np.testing.assert_allclose(found, found[[0] * 4], atol=1e-3)


@pytest.mark.parametrize(("factor", "shift"), [(0.5, -2), (2.0, 2)])
def test_shifting_recognises_another_magnification(factor, shift):
    random = np.random.default_rng(0)

    def waves(zoom):
        """Classes differ in the shape of their spots, and not in their size."""
        noise = random.normal(size=(12, 24, 24)).astype(np.float32)
        fields = np.array(
            [cv2.resize(one, [round(128 * zoom)] * 2, interpolation=cv2.INTER_CUBIC) for one in noise]
        )
        return list(np.concatenate([fields[:4] + 4, np.abs(fields[4:8]), 4 - np.abs(fields[8:])]) / 8)

    labels = np.arange(12) // 4
    classifier, images = DissimilarityClassifier("texture").fit(waves(1), labels), waves(factor)
    shifted, native = classifier.assess(images), classifier.assess(images, shift=0)
    assert (shifted.labels == labels).all()
    assert np.median(shifted.shifts) == shift
    assert (shifted.novelty < native.novelty).all()


def test_a_quarter_turn_or_a_mirror_does_not_change_a_texture(fitted, probabilities):
    for change in (np.rot90, np.fliplr):
        np.testing.assert_allclose(fitted.predict_proba(list(map(change, TEST[0]))), probabilities, atol=0.05)


@pytest.mark.parametrize("kind", ["sixes", "stripes"])
def test_classes_that_differ_only_by_a_turn_are_told_apart(kind):
    digits = load_digits()
    images, turns = (list(digits.images[digits.target == 6][:20] / 16), 2)
    if kind == "stripes":
        images, turns = crops(0)[0][:5] + crops(100)[0][:5] + crops(200)[0][:5] + crops(300)[0][:5], 1
    labels = np.arange(20) % 2
    images = [np.rot90(image, turns * label) for image, label in zip(images, labels, strict=True)]
    assert DissimilarityClassifier().fit(images[:8], labels[:8]).score(images[8:], labels[8:]) == 1


def test_any_orientation_holds_even_for_a_layout(tmp_path):
    digits = load_digits()
    images, labels = digits.images[:60] / 16, digits.target[:60]
    DissimilarityClassifier("layout", orientation="any").fit(images[:40], labels[:40]).save(
        tmp_path / "m.msm"
    )
    classifier = load(tmp_path / "m.msm")
    turned = classifier.predict_proba(images[40:].swapaxes(1, 2))
    np.testing.assert_allclose(turned, classifier.predict_proba(images[40:]), atol=1e-3)
    assert classifier.score(images[40:], labels[40:]) > 0.7


def test_the_search_over_sizes_does_not_hide_a_new_class(fitted):
    coarser_gravel = crops(200, factor=2.0)[0][10:]
    assert fitted.assess(coarser_gravel).novel.mean() > 0.5 > fitted.assess(coarser_gravel, 2).novel.mean()


def test_one_image_a_class_flags_few_known_images_and_is_not_conclusive():
    found = DissimilarityClassifier().fit(*crops(0, count=1)).assess(TEST[0])
    assert found.novel.mean() < 0.25
    assert not found.novelty_conclusive.any()


def test_an_image_like_nothing_in_training_is_flagged(fitted):
    assert fitted.assess([data.checkerboard()[:64, :64], data.text()[:64, :64]]).novel.all()
    assert fitted.assess(TEST[0]).novel.mean() < 0.25


def test_a_verdict_of_not_novel_needs_classes_that_stand_apart(fitted):
    assert fitted.assess(TEST[0]).novelty_conclusive.all()
    rows = noisy_rows(np.zeros(40), 0.05, 0)
    found = (
        DissimilarityClassifier(RowMeans())
        .fit(rows[:20], np.arange(20) % 2)
        .assess([*rows[20:], rows[0] + 0.3])
    )
    np.testing.assert_array_equal(found.novelty_conclusive, found.novel)
    assert 0 < found.novel.sum() < 10


def test_the_faint_noise_of_an_empty_field_is_novel_though_strong_noise_is_a_class():
    random = np.random.default_rng(0)
    images = [*crops(0)[0][:10], *random.normal(128, 30, (5, 64, 64)).clip(0, 255).astype(np.uint8)]
    classifier = DissimilarityClassifier().fit(images, np.arange(15) // 5)
    assert classifier.assess(list(random.normal(128, 3, (5, 64, 64)).astype(np.uint8))).novel.all()


def test_the_positive_class_is_missed_about_as_rarely_as_asked():
    labels = np.arange(400) % 2
    train, test = noisy_rows(labels, 0.05, 0), noisy_rows(np.ones(400), 0.05, 1)
    plain = DissimilarityClassifier(RowMeans()).fit(train[:200], labels[:200])
    wary = clone(plain).set_params(positive=1, miss_rate=0.05).fit(train[:200], labels[:200])
    assert 1 - wary.predict(test).mean() < 0.1 < 0.15 < 1 - plain.predict(test).mean()


def test_a_moved_miss_rate_equals_one_that_was_trained(tmp_path):
    labels = np.arange(80) % 2
    train, test = noisy_rows(labels, 0.05, 0), noisy_rows(labels, 0.05, 1)
    DissimilarityClassifier(RowMeans()).fit(train, labels).save(tmp_path / "model.msm")
    plain = load(tmp_path)
    before, moved = plain.predict(test), plain.with_miss_rate(0.03, positive=1)
    trained = clone(moved).fit(train, labels)
    assert moved.predict(test).tolist() == trained.predict(test).tolist() != before.tolist()
    assert plain.predict(test).tolist() == before.tolist()
    assert before.sum() <= moved.with_miss_rate(0.2).predict(test).sum() < moved.predict(test).sum()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0.2,), "without a positive class"),
        ((0.2, "moss"), "moss"),
        ((2, "brick"), "miss_rate"),
        ((0.05, "brick"), "needs 19 .* there are 5. They allow a rate of 0.167"),
    ],
)
def test_a_miss_rate_that_cannot_be_set_is_refused(fitted, arguments, message):
    with pytest.raises(InputError, match=message):
        fitted.with_miss_rate(*arguments)


def test_a_model_of_the_first_release_says_that_its_miss_rate_cannot_move():
    model = load(Path(__file__).parents[1] / "model_file/released/format-1/classifier.msm")
    with pytest.raises(InputError, match="Train it again"):
        model.with_miss_rate(0.3, model.classes_[0])


def test_transform_gives_the_dissimilarities_to_a_pipeline():
    labels = np.arange(20) % 2
    train, test = noisy_rows(labels, 0.3, 0), noisy_rows(labels, 0.3, 1)
    pipeline = make_pipeline(DissimilarityClassifier(RowMeans()), KNeighborsClassifier(1))
    assert pipeline.set_output(transform="pandas").fit(train, labels).score(test, labels) == 1
    found = np.sort(pipeline[0].transform(test).to_numpy())
    expected = np.sort(cdist(test[..., 0, 0], train[..., 0, 0], "chebyshev"))
    np.testing.assert_allclose(found / found.max(), expected / expected.max(), atol=1e-4)


def test_an_assessment_as_a_frame(fitted, probabilities):
    frame = fitted.assess(TEST[0]).to_frame()
    columns = [f"p({name})" for name in NAMES]
    assert list(frame) == ["label", *columns, "novel", "novelty", "shift", "novelty_conclusive"]
    np.testing.assert_array_equal(frame[columns], probabilities)


def test_a_rare_class_is_not_overlooked():
    labels = (np.arange(200) < 20).astype(int)
    train, rare = noisy_rows(labels, 0.07, 0), noisy_rows(np.ones(200), 0.07, 1)
    balanced = DissimilarityClassifier(RowMeans(), max_prototypes=10).fit(train, labels)
    natural = clone(balanced).set_params(class_weight=None).fit(train, labels)
    assert len(balanced.prototypes_.rows) == 10
    assert balanced.predict(rare).mean() > 0.6 > 0.45 > natural.predict(rare).mean()


def test_one_picture_a_class_is_enough_when_cut_into_tiles():
    classifier = DissimilarityClassifier(tile="3x3").fit(
        [one[:192, :192] for one in PICTURES.values()], NAMES
    )
    assert classifier.tile_shape_ == (64, 64)
    assert classifier.score([one[300:430, 300:370] for one in PICTURES.values()], NAMES) == 1


def test_tiles_copies_and_given_groups_are_held_out_together():
    images, labels = crops(0, count=3)
    training = labelled_images(
        [*images, images[0]], [*labels, "brick"], [None] * 7 + ["a", "a", None], "2x2", 1
    )
    assert sorted(np.bincount(training.groups)) == [4] * 6 + [8, 8]


@pytest.mark.parametrize("learner", ["ridge", "svm", "lda"])
def test_one_image_a_class_trains(learner):
    images, labels = crops(0, count=1)
    assert DissimilarityClassifier(learner=learner).fit(images, labels).score(images, labels) == 1


def test_blank_images_of_any_size_train_and_predict():
    images = [np.zeros(shape, np.uint8) for shape in [(1, 1), (5, 40), (9, 9), (3, 2)]]
    assert np.isfinite(DissimilarityClassifier().fit(images, [0, 0, 1, 1]).predict_proba(images)).all()


def test_grid_search_takes_a_list_of_images():
    search = GridSearchCV(DissimilarityClassifier(), {"descriptors": ["outline", "texture"]}, cv=2).fit(
        *TRAIN
    )
    assert search.best_params_ == {"descriptors": "texture"}


def test_an_unfitted_classifier_says_so(fitted):
    with pytest.raises(NotFittedError):
        clone(fitted).predict(TEST[0])


def test_a_users_descriptor_joins_ours_and_is_saved(tmp_path):
    classifier = DissimilarityClassifier(["texture", RowMeans()], rule="a").fit(*TRAIN)
    classifier.save(tmp_path / "model.msm")
    reloaded = load(tmp_path / "model.msm")
    assert RowMeans() in reloaded.prototypes_.features.descriptors
    np.testing.assert_array_equal(reloaded.predict_proba(TEST[0]), classifier.predict_proba(TEST[0]))


def test_a_descriptor_that_is_no_record_works_but_is_not_saved(tmp_path):
    class Unregistered(RowMeans):
        pass

    classifier = DissimilarityClassifier(Unregistered()).fit(*TRAIN)
    with pytest.raises(InputError, match="holds no code"):
        classifier.save(tmp_path / "model.msm")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"describe": lambda _, image: np.zeros(3)}, "one vector for each scale"),
        ({"describe": lambda _, image: np.full((1, 3), np.nan)}, "not finite"),
        ({"describe": lambda _, image: np.zeros((1, 1 + int(99 * image.max())))}, "depends on the image"),
        ({"distance": lambda _, queries, references: -cdist(queries, references)}, "non-negative"),
    ],
)
def test_a_faulty_descriptor_is_named(members, message):
    with pytest.raises(InputError, match=f"Faulty.*{message}"):
        DissimilarityClassifier(type("Faulty", (RowMeans,), members)()).fit(*TRAIN)


@pytest.mark.parametrize(
    "setting",
    [
        {"rule": "g"},
        {"learner": "tree"},
        {"shift": 0.5},
        {"max_prototypes": 1},
        {"class_weight": "equal"},
        {"miss_rate": 1},
        {"positive": "sand"},
        {"tile": 3},
        {"orientation": "up"},
    ],
    ids=str,
)
def test_a_wrong_setting_is_refused_with_its_value(setting):
    with pytest.raises(InputError, match=f"is {next(iter(setting.values()))!r}"):
        DissimilarityClassifier(**setting).fit(*TRAIN)


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (TRAIN[0][0], TRAIN[1], "list of arrays"),
        (TRAIN[0], TRAIN[1][1:], "one for each of 15"),
        (TRAIN[0], ["brick"] * 15, "at least two"),
        (TRAIN[0], np.arange(15) % 3 / 2, "continuous"),
        (TRAIN[0], [f"{n / 7:.2f}" for n in range(15)], "continuous"),
        (TRAIN[0][:3], [0, 1, np.nan], "missing"),
        ([TRAIN[0][0], np.full((9, 9), np.nan)], [0, 1], "Image 1"),
    ],
)
def test_bad_training_data_is_refused(images, labels, message):
    with pytest.raises(InputError, match=message):
        DissimilarityClassifier().fit(images, labels)

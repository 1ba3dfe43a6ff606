"""What `tf.image` does beyond the official package, and the arguments that it refuses."""

import numpy as np
import pytest

import tf_cffi as tf

PHOTO = np.random.default_rng(0).integers(0, 256, (10, 20, 3), np.uint8)
FLOATS = np.float32(PHOTO / 255)
GIF = b"GIF89a\1\0\1\0\x80\0\0\xff\xff\xff\0\0\0,\0\0\0\0\1\0\1\0\0\2\2D\1\0;"  # one white pixel


def fed(function, *values):
    """The result in a graph that knows nothing of the shapes and values."""
    values = [np.asarray(value, np.int32 if np.asarray(value).dtype == np.int64 else None) for value in values]
    inputs = [tf.placeholder(value.dtype) for value in values]
    with tf.Session() as session:
        return session.run(function(*inputs), dict(zip(inputs, values, strict=True)))


def at_once(function, *values):
    with tf.eager():
        return function(*values).numpy()


def test_a_decoded_image_of_unknown_rank_is_resized_as_one_image():
    contents = tf.placeholder(tf.string, [])
    resized = tf.image.resize(tf.image.decode_image(contents), [10, 20], "nearest")
    assert resized.shape == (10, 20, None)
    with tf.Session() as session:
        np.testing.assert_array_equal(session.run(resized, {contents: at_once(tf.image.encode_png, PHOTO)}), PHOTO)
        with pytest.raises(tf.errors.InvalidArgumentError, match="not compatible"):
            session.run(resized, {contents: GIF})


@pytest.mark.parametrize("k", range(4))
def test_a_batch_of_unknown_rank_is_rotated_image_by_image(k):
    batch = np.stack([PHOTO, 255 - PHOTO])
    np.testing.assert_array_equal(fed(tf.image.rot90, batch, k), np.rot90(batch, k, (1, 2)))


def test_a_central_crop_does_not_depend_on_when_the_size_is_known():
    for run in (fed, at_once):
        np.testing.assert_array_equal(run(lambda x: tf.image.central_crop(x, 0.8), PHOTO), PHOTO[1:-1, 2:-2])


def test_a_padded_resize_does_not_depend_on_when_the_size_is_known():
    image = tf.placeholder(tf.float32, [None, None, 1])
    resized = tf.image.resize_with_pad(image, 224, 300)
    with tf.Session() as session:
        for height in range(30, 50):
            ones = np.ones((height, 55, 1), np.float32)
            expected = at_once(tf.image.resize_with_pad, ones, 224, 300)
            np.testing.assert_array_equal(session.run(resized, {image: ones}), expected)


def test_float16_holds_the_brightest_values_of_wide_integers():
    assert at_once(tf.image.convert_image_dtype, np.uint16([0, 65535]), tf.float16).tolist() == [0, 1]
    assert at_once(tf.image.convert_image_dtype, np.float16([0, 0.5, 1]), tf.uint16).tolist() == [0, 32767, 65535]


def test_a_random_flip_of_a_batch_keeps_infinities():
    batch = np.tile(np.float32([np.inf, 1]).reshape(1, 1, 2, 1), (32, 1, 1, 1))
    rows = at_once(tf.image.random_flip_left_right, batch, 3).reshape(32, 2).tolist()
    assert set(map(tuple, rows)) == {(np.inf, 1), (1, np.inf)}


def test_random_changes_differ_between_the_elements_of_a_dataset():
    def changed(image):
        image = tf.image.random_flip_up_down(tf.image.random_flip_left_right(image, seed=1), seed=2)
        return tf.image.random_crop(image, [9, 20, 3], seed=3)

    with tf.eager():
        assert len({x.numpy().tobytes() for x in tf.data.Dataset.from_tensors(PHOTO).repeat(99).map(changed)}) == 8


def test_images_and_sizes_may_be_variables():
    with tf.eager():
        image, size = tf.Variable(FLOATS), tf.Variable([5, 10])
        with tf.GradientTape() as tape:
            whole = tf.image.pad_to_bounding_box(tf.image.rot90(image, 0), 0, 0, 10, 20)
            total = tf.reduce_sum(tf.image.resize(tf.image.random_flip_left_right(whole), size, "area"))
        np.testing.assert_allclose(tape.gradient(total, image).numpy(), np.full(FLOATS.shape, 0.25))


@pytest.mark.parametrize("run", [fed, at_once])
@pytest.mark.parametrize("turns", [1e9, -1e30])
def test_whole_turns_of_the_hue_change_nothing(run, turns):
    np.testing.assert_allclose(run(tf.image.adjust_hue, FLOATS, turns), FLOATS, atol=1e-6)


BOXES, SCORES = np.ones((1, 2, 1, 4), np.float32), np.ones((1, 2, 3), np.float32)
REFUSED = {
    "too many boxes": (tf.image.combined_non_max_suppression, BOXES, SCORES, 2, 2**31 - 1),
    "a crop to the rest": (tf.image.crop_to_bounding_box, PHOTO, 0, 0, -1, 2),
    "a crop outside": (tf.image.crop_to_bounding_box, PHOTO, 9, 0, 2, 2),
    "a random crop of the rest": (tf.image.random_crop, PHOTO, [-1, 2, 3]),
    "a random crop too large": (tf.image.random_crop, PHOTO, [11, 2, 3]),
    "padding that shrinks": (tf.image.pad_to_bounding_box, PHOTO, 1, 0, 10, 20),
    "no target": (tf.image.resize_with_crop_or_pad, PHOTO, 0, 2),
    "no size": (tf.image.resize, PHOTO, [0, 2]),
    "three sizes": (tf.image.resize, PHOTO, [2, 2, 3]),
    "no row left": (tf.image.resize_with_pad, PHOTO, 9, 1),
    "a negative gamma": (tf.image.adjust_gamma, PHOTO, -1.0),
    "a fraction above 1": (tf.image.central_crop, PHOTO, 1.5),
    "four channels": (tf.image.rgb_to_grayscale, np.ones((3, 3, 4), np.float32)),
    "colours as gray": (tf.image.grayscale_to_rgb, PHOTO),
    "images that only broadcast": (tf.image.psnr, PHOTO, PHOTO[:1], 255),
    "a window too large": (tf.image.ssim, PHOTO, PHOTO, 255, 2**31 - 1),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_argument_is_refused_at_once_or_by_the_run(case):
    with pytest.raises(ValueError, match=r"must|too narrow"):
        at_once(*REFUSED[case])
    with pytest.raises(tf.errors.InvalidArgumentError):
        fed(*REFUSED[case])


def test_a_patch_whose_size_would_overflow_is_refused():
    with pytest.raises(ValueError, match="fewer than"):
        tf.image.extract_patches(FLOATS[None], [1, 2**30, 2**30, 1], [1] * 4, [1] * 4, "SAME")

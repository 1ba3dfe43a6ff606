"""Op functions under their old names and with their old arguments."""

import numpy as np


def _inputs(tf):
    random = np.random.RandomState(0)
    shapes = {"x": (2, 3), "v": (3,), "m": (3, 3), "img": (1, 4, 4, 2), "w": (2, 2, 2, 2)}
    floats = {name: tf.constant(random.randn(*shape).astype("f")) for name, shape in shapes.items()}
    places = np.array([[0, 0], [0, 1], [1, 0]])
    return floats, {
        "a64": random.randn(2, 3),
        "i": tf.constant([2, 0, 1]),
        "words": tf.constant(["a b,c", " d,,e"]),
        "u": tf.placeholder_with_default(floats["x"], None),
        "sp": tf.SparseTensor(places, floats["v"], [2, 3]),
        "ids": tf.SparseTensor(places, np.array([2, 0, 1]), [2, 3]),
    }


def _digest(value):
    """Of a large array of floats, the shape and a sum in which each place counts differently."""
    if isinstance(value, (list, tuple)):
        return [_digest(item) for item in value]
    array = np.asarray(value)
    if array.dtype.kind == "f" and array.size > 6:
        return [array.dtype.name, array.shape, array.ravel() @ np.linspace(1, 2, array.size)]
    return [array.dtype.name, value] if array.dtype.kind in "fiub" else value


def _results(tf, expressions):
    """What each line gives, with the gradients of a float result, or that it is refused."""
    results = {}
    for line in expressions.strip().splitlines():
        with tf.Graph().as_default(), tf.Session() as session:
            floats, others = _inputs(tf)
            try:
                result = eval(line.strip(), {"tf": tf, "np": np, **floats, **others})
                value = session.run(result)
            except (TypeError, ValueError, tf.errors.InvalidArgumentError):
                results[line.strip()] = "refused"
                continue
            results[line.strip()] = _digest([value, *session.run(_gradients(tf, result, floats))])
    return results


def _gradients(tf, result, floats):
    if not (isinstance(result, tf.Tensor) and result.dtype.is_floating):
        return []
    return [tf.convert_to_tensor(each) for each in tf.gradients(tf.sin(result), [*floats.values()]) if each is not None]


def arrays(tf):
    expressions = """
    tf.to_float(i)
    tf.to_int32(x * 3)
    tf.to_int64(x > 0)
    tf.to_double([1, 2])
    tf.arg_max(x, 1)
    tf.arg_min(x, dimension=0)
    tf.diag(v)
    tf.diag_part(m)
    tf.floor_div(i, 2)
    tf.setdiff1d(i, [1])
    tf.scatter_nd([[1], [0], [1]], v, [3], "s")
    tf.tensor_scatter_add(v, [[1]], [2.0])
    tf.tensor_scatter_sub(v, [[1]], [2.0])
    tf.tensor_scatter_update(v, [[1]], [2.0])
    tf.Print(x, [i], "i: ", 0)
    tf.py_func(lambda a: a * 2, [x], tf.float32)
    tf.py_func(lambda a, b: (a * 2, len(b)), [x, "abc"], [tf.float32, tf.int64], False)
    tf.concat([x, x], 1)
    tf.stack([v, v], 1)
    tf.unstack(x)
    tf.split(x, 3, 1)
    tf.split(x, [1, 2], 1)
    tf.range(3)
    tf.range(0, 6 / 2)
    tf.reverse_sequence(x, [2, 3], seq_dim=1)
    tf.batch_to_space(tf.space_to_batch(img, [[0, 0], [0, 0]], 2), [[0, 0], [0, 1]], 2)
    tf.space_to_depth(img, 2, "s")
    tf.depth_to_space(tf.tile(img, [1, 1, 1, 2]), 2, "s")
    tf.batch_gather(x, [[0], [2]])
    tf.lin_space(0.0, 1.0, 3)
    tf.reverse_v2(x, [1])
    tf.manip.roll(x, 1, 1)
    tf.spectral.rfft(x)
    tf.fft(tf.complex(v, v))
    tf.fake_quant_with_min_max_args(x, -1, 1, 3)
    tf.fake_quant_with_min_max_vars(x, -1.0, 1.0)
    tf.segment_sum(x, [0, 0])
    tf.unsorted_segment_sum(v, i, 3)
    tf.bincount(i)
    tf.confusion_matrix(i, i[::-1], 3, tf.float32)
    tf.is_non_decreasing(i)
    tf.is_strictly_increasing([1, 2])
    tf.matrix_inverse(m)
    tf.matrix_determinant(m)
    tf.matrix_diag(x)
    tf.matrix_diag_part(m)
    tf.matrix_set_diag(m, v)
    tf.matrix_band_part(m, -1, 0)
    tf.matrix_solve_ls(m, m)
    tf.trace(m)
    tf.norm(x, axis=1, keep_dims=True)
    tf.matmul(x, m, False, True, False, False, False, False, "p")
    tf.random_crop(x, [2, 3])
    i / 2
    i // 2
    tf.add(1.0, 2)
    tf.maximum(x, np.zeros(3))
    tf.accumulate_n([x, x])
    tf.clip_by_average_norm(x, 0.1)
    tf.zeros([2, 4 / 2])
    tf.ones([2, 4 / 2])
    tf.eye(2, batch_shape=[1])
    tf.reshape(x, [x.shape[1], -1])
    tf.random_normal([2], seed=1)
    tf.truncated_normal([2], stddev=np.sqrt(2 / 3), seed=1)
    tf.random_uniform([2], -np.sqrt(6), np.sqrt(6), seed=1)
    tf.random_gamma([2], 1.0, seed=1)
    tf.expand_dims(x, dim=1)
    tf.tile(x, np.array([1, 2]))
    tf.gather_nd(x, [[0, 1]])
    tf.size(x)
    tf.shape(tf.SparseTensorValue([[0, 1]], [1], (2, 2)))
    tf.identity(a64)
    tf.einsum("ij,jk->ik", x, m)
    tf.histogram_fixed_width_bins(x, [0.0, 1.0], 2)
    x[[0, 1]]
    tf.raw_ops.MatMul(a=x, b=m)
    tf.raw_ops.Conv2D(input=img, filter=w, strides=[1, 2, 2, 1], padding="SAME")
    tf.linalg.LinearOperatorLowerTriangular(m).to_dense()
    tf.linalg.LinearOperatorLowerTriangular(m).matmul(x, adjoint=True, adjoint_arg=True)
    tf.linalg.LinearOperatorLowerTriangular(m).solve(m)
    tf.linalg.LinearOperatorLowerTriangular(m).log_abs_determinant()
    tf.linalg.LinearOperatorLowerTriangular(m).solvevec(v)
    x[[slice(None), 1]]
    x[[i[1], 1]]
    tf.placeholder_with_default(v, [6 / 2])
    tf.linalg.LinearOperatorLowerTriangular(m).matvec(v)
    tf.linalg.LinearOperatorLowerTriangular(m).determinant()
    """
    return _results(tf, expressions)


def sparse_tensors(tf):
    expressions = """
    tf.sparse_to_dense([[0, 1], [1, 2]], [2, 3], 1.0, 0.0)
    tf.sparse_matmul(x, m)
    tf.sparse_add(sp, sp, thresh=0.1)
    tf.sparse_reduce_sum(sp, reduction_axes=1, keep_dims=True)
    tf.sparse_maximum(sp, sp * 2.0)
    tf.sparse_minimum(sp, sp * 2.0)
    tf.sparse_segment_sum(m, i, [0, 0, 1], "n", 3)
    tf.sparse_segment_sqrt_n(m, i, [0, 0, 1])
    tf.sparse_tensor_dense_matmul(sp, m)
    tf.sparse_concat(1, [sp, sp], "n")
    tf.sparse_split(sp_input=sp, num_split=2, axis=0)
    tf.sparse_merge(ids, sp, 4)
    tf.sparse_to_indicator(ids, 4)
    tf.sparse_tensor_to_dense(sp)
    tf.sparse_softmax(sp)
    tf.sets.set_intersection([[1, 2]], [[2, 3]])
    tf.sets.size(tf.sets.union(ids, ids))
    tf.sets.difference([[1, 2], [0, 3]], tf.cast(ids, tf.int32))
    tf.sparse.expand_dims(sp, 1)
    tf.sparse.eye(2, 3)
    tf.sparse_reset_shape(sp, [3, 3])
    tf.deserialize_many_sparse(tf.serialize_many_sparse(sp), tf.float32)
    """
    return _results(tf, expressions)


def networks(tf):
    expressions = """
    tf.nn.top_k(x, 2, True, "t")
    tf.nn.xw_plus_b(x, m, v)
    tf.nn.relu_layer(x, m, v)
    tf.nn.crelu(x, "c")
    tf.nn.embedding_lookup_sparse(m, ids, None)
    tf.nn.sigmoid_cross_entropy_with_logits(labels=tf.abs(x), logits=x)
    tf.nn.softmax_cross_entropy_with_logits(labels=tf.nn.softmax(x), logits=x * 2)
    tf.nn.softmax_cross_entropy_with_logits(labels=tf.abs(x), logits=x, dim=0)
    tf.nn.softmax_cross_entropy_with_logits(labels=tf.ones([2, 3], tf.int32), logits=x)
    tf.nn.softmax_cross_entropy_with_logits_v2(labels=tf.abs(x), logits=x)
    tf.nn.sparse_softmax_cross_entropy_with_logits(labels=[0, 2], logits=x)
    tf.nn.weighted_cross_entropy_with_logits(targets=tf.abs(x), logits=x, pos_weight=2)
    tf.nn.ctc_loss(tf.cast(ids, tf.int32), tf.reshape(img, [4, 2, 4]), [4, 4])
    tf.nn.ctc_beam_search_decoder(tf.reshape(img, [4, 2, 4]), [4, 4])
    tf.nn.fused_batch_norm(img, v[:2], v[1:])
    tf.nn.fused_batch_norm(img, v[:2], v[1:], epsilon=1e-9)
    tf.nn.normalize_moments(*tf.nn.sufficient_statistics(x, [0], v))
    tf.nn.weighted_moments(x, [1], v * v)
    tf.nn.convolution(img, w, "SAME", [2, 2])
    tf.nn.conv2d(img, w, [1, 4 / 2, 2, 1], "SAME")
    tf.nn.conv3d(img[None], w[None], [1, 1, 2, 2, 1], "SAME")
    tf.nn.conv3d_transpose(img[None], w[None], [1, 1, 4, 4, 2], [1, 1, 1, 1, 1])
    tf.nn.atrous_conv2d_transpose(img, w, [1, 4, 4, 2], 2, "SAME")
    tf.nn.conv2d_backprop_input([1, 4, 4, 2], w, img, [1, 1, 1, 1], "SAME")
    tf.nn.conv2d_backprop_filter(img, [2, 2, 2, 2], img, [1, 1, 1, 1], "SAME")
    tf.nn.depthwise_conv2d_native(img, w, [1, 2, 2, 1], "SAME")
    tf.nn.depthwise_conv2d_native_backprop_input([1, 4, 4, 2], w[..., :1], img, [1, 1, 1, 1], "SAME", "NHWC")
    tf.nn.depthwise_conv2d_native_backprop_filter(img, [2, 2, 2, 1], img, [1, 1, 1, 1], "SAME", "NHWC")
    tf.nn.separable_conv2d(img, w[..., :1], w[:1, :1], [1, 1, 1, 1], "VALID", [2, 2])
    tf.nn.dilation2d(img, w[0], [1, 2, 2, 1], [1, 1, 1, 1], "SAME")
    tf.nn.erosion2d(img, w[0], [1, 2, 2, 1], [1, 1, 1, 1], "SAME")
    tf.nn.pool(img, [2, 2], "AVG", "SAME", strides=[2, 2])
    tf.nn.max_pool(img, [1, 2, 2, 1], [1, 2, 2, 1], "SAME")
    tf.nn.max_pool(img, [1, 4 / 2, 2, 1], [1, 2, 2, 1], "SAME")
    tf.nn.max_pool_v2(img[0], 2, 2, "SAME")
    tf.nn.avg_pool_v2(img, 2, 2, "SAME")
    tf.nn.max_pool_with_argmax(img, [1, 2, 2, 1], [1, 2, 2, 1], "SAME", Targmax=tf.int64)
    tf.nn.fractional_max_pool(img, [1, 2, 2, 1], deterministic=True, seed=1)[0]
    tf.nn.safe_embedding_lookup_sparse(m, ids, sp)
    tf.nn.avg_pool(img, [1, 2, 2, 1], [1, 4 / 2, 2, 1], "VALID")
    """
    return _results(tf, expressions)


def text(tf):
    expressions = """
    tf.decode_csv(["1,a"], [[0], [""]], ",", True, "d")
    tf.decode_raw(bytes="abcd", out_type=tf.uint8)
    tf.io.is_jpeg("abc")
    tf.parse_single_example(b"", {"a": tf.FixedLenFeature([], tf.int64, 3)}, "p")["a"]
    tf.string_split(words)
    tf.string_split(words, "")
    tf.strings.split(words)
    tf.strings.split(words, ",", 1)
    tf.strings.length(words, "n")
    tf.substr(words, 0, 2, "n")
    tf.reduce_join(words, reduction_indices=0, keep_dims=True, separator="-")
    tf.string_to_number(string_tensor=["1.5"])
    tf.string_to_hash_bucket(words, 10)
    tf.string_join([words, "x"], "-")
    tf.strings.format("a {}", i)
    """
    return _results(tf, expressions)


def checks(tf):
    expressions = """
    tf.assert_equal(x, x)
    tf.assert_equal(i, 1, [i], 2, "no")
    tf.assert_positive(x)
    tf.assert_negative(-tf.abs(x))
    tf.assert_non_positive(i)
    tf.assert_none_equal(i, 7)
    tf.assert_none_equal(i, 1)
    tf.assert_near(x, x)
    tf.assert_rank(x, 2, [x])
    tf.assert_rank_at_least(x, 1)
    tf.assert_rank_at_least(x, 3)
    tf.assert_rank_in(x, [1, 2])
    tf.assert_rank_in(u, [1, 3])
    tf.assert_type(x, tf.int32)
    tf.assert_integer(i)
    tf.verify_tensor_all_finite(x, "m")
    """
    return _results(tf, expressions)


def images(tf):
    expressions = """
    tf.image.resize_images(img, [3, 2])
    tf.image.resize_images(img[0], (2, 5), 1)
    tf.image.resize_images(img, [3, 2], tf.image.ResizeMethod.BICUBIC, True)
    tf.image.resize_images(img, [2, 7], preserve_aspect_ratio=True)
    tf.image.resize_images(tf.cast(img * img, tf.uint8), [4, 4])
    tf.image.resize_images(img, [img.shape[1] // 2, img.shape[2] // 2])
    tf.image.resize(img, [2, 3])
    tf.image.resize_bilinear(img, [2, 3], True)
    tf.image.resize_nearest_neighbor(img, (3, 2))
    tf.image.resize_bicubic(img, (3, 2))
    tf.image.resize_image_with_crop_or_pad(img, 2, 5)
    tf.image.resize_image_with_pad(img, 2, 3)
    tf.image.crop_and_resize(img, [[0.0, 0.0, 0.5, 1.0]], box_ind=[0], crop_size=[2, 2])
    tf.image.draw_bounding_boxes(img[..., :1], [[[0.0, 0.0, 0.5, 1.0]]])
    tf.extract_image_patches(img, [1, 2, 2, 1], [1, 2, 2, 1], [1, 1, 1, 1], "VALID")
    tf.image.sample_distorted_bounding_box([9, 9, 3], [[[0.0, 0.0, 0.5, 1.0]]], 1, 2)
    tf.image.non_max_suppression_padded([[0.0, 0.0, 1.0, 1.0]], [1.0], 2, pad_to_max_output_size=True)
    tf.image.non_max_suppression_with_scores([[0.0, 0.0, 1.0, 1.0]], [1.0], 2)
    tf.image.ssim_multiscale(tf.tile(img, [1, 2, 2, 1]), tf.tile(img * 0.9, [1, 2, 2, 1]), 4.0, (0.4, 0.6), 3)
    tf.image.adjust_jpeg_quality(tf.sigmoid(img[0, ..., :1]), 50)
    tf.image.random_jpeg_quality(tf.sigmoid(img[0, ..., :1]), 50, 51)
    """
    return _results(tf, expressions)


def initializers(tf):
    expressions = """
    tf.orthogonal_initializer(2.0, 1)([2, 3])
    tf.initializers.orthogonal(seed=1)([2, 2, 2], tf.float64)
    tf.uniform_unit_scaling_initializer(1.4, 1)([2, 3])
    tf.initializers.he_normal(1)([2, 3])
    tf.initializers.he_uniform(1)([2, 3])
    tf.initializers.lecun_normal(1)([2, 3])
    tf.initializers.lecun_uniform(1)([2, 3])
    tf.initializers.identity(2.0)([2, 3])
    tf.initializers.glorot_normal(1)([2, 3])
    tf.initializers.variance_scaling(distribution="normal", seed=1)([2, 3])
    """
    return _results(tf, expressions)

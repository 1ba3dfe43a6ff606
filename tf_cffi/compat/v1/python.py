"""`tensorflow.python`: the modules from which programs import public functions, as views on the public names."""

from __future__ import annotations

import functools
from collections.abc import Callable
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

from ...namespaces import missing
from .. import v1
from . import inner_helpers, inner_tools, structures
from .layers import arguments
from .train import averaging, update_kernels
from .views import view

# What modules have, the earliest first: all of a namespace, `name=what it means`, or `+name` from inner_helpers.
_MODULES = {
    "client.device_lib": "+list_local_devices",
    "client.session eager.context framework.constant_op framework.importer framework.random_seed": "tf",
    "data": "tf.data",
    "data.ops.dataset_ops data.ops.iterator_ops data.ops.readers": "tf.data",
    "framework.device framework.dtypes framework.sparse_tensor framework.tensor_spec": "tf",
    "framework.errors framework.errors_impl": "tf.errors",
    "framework.graph_io framework.meta_graph": "tf.train",
    "framework.graph_util framework.graph_util_impl": "tf.graph_util",
    "framework.ops": "tf internal_convert_to_tensor=tf.convert_to_tensor",
    "framework.smart_cond": "smart_cond=truth.smart_cond smart_constant_value=truth.smart_constant_value",
    "framework.tensor_shape": "tf tf.compat +as_dimension +as_shape +matrix +scalar +unknown_shape +vector",
    "framework.tensor_util": "tf constant_value=tf.get_static_value MakeNdarray=tf.make_ndarray",
    "framework.test_util": "TensorFlowTestCase=tf.test.TestCase tf.test",
    "layers.base layers.convolutional layers.core layers.layers layers.normalization layers.pooling": "tf.layers",
    "layers.utils": "smart_cond=truth.smart_cond constant_value=truth.smart_constant_value",
    "lib.io.file_io": (
        "FileIO=tf.gfile.GFile copy=tf.gfile.Copy create_dir=tf.gfile.MkDir delete_file=tf.gfile.Remove "
        "delete_recursively=tf.gfile.DeleteRecursively file_exists=tf.gfile.Exists get_matching_files=tf.gfile.Glob "
        "is_directory=tf.gfile.IsDirectory list_directory=tf.gfile.ListDirectory rename=tf.gfile.Rename "
        "recursive_create_dir=tf.gfile.MakeDirs stat=tf.gfile.Stat walk=tf.gfile.Walk "
        "+read_file_to_string +write_string_to_file"
    ),
    "lib.io.python_io lib.io.tf_record": "tf.python_io",
    "ops.array_ops ops.check_ops ops.clip_ops ops.custom_gradient ops.data_flow_ops": "tf tf.ops",
    "ops.gradients ops.gradients_impl ops.io_ops ops.linalg_ops ops.logging_ops ops.map_fn ops.parsing_ops": "tf",
    "ops.partitioned_variables ops.random_ops ops.script_ops ops.sparse_ops ops.special_math_ops": "tf",
    "ops.functional_ops ops.standard_ops ops.state_ops ops.string_ops ops.template ops.tensor_array_ops": "tf",
    "ops.candidate_sampling_ops ops.ctc_ops ops.embedding_ops ops.nn ops.nn_impl ops.nn_ops ops.rnn": "tf.nn tf.ops",
    "ops.control_flow_ops": "tf +with_dependencies merge=tf.ops.merge switch=tf.ops.switch",
    "ops.gen_array_ops ops.gen_data_flow_ops ops.gen_image_ops ops.gen_io_ops ops.gen_linalg_ops": "tf.ops",
    "ops.gen_logging_ops ops.gen_math_ops ops.gen_nn_ops ops.gen_random_ops ops.gen_state_ops": "tf.ops",
    "ops.distributions.bernoulli ops.distributions.categorical ops.distributions.normal": "tf.distributions",
    "ops.image_ops ops.image_ops_impl": "tf.image",
    "ops.init_ops": (
        "tf +Initializer Constant=tf.constant_initializer Ones=tf.ones_initializer Zeros=tf.zeros_initializer "
        "GlorotNormal=tf.glorot_normal_initializer GlorotUniform=tf.glorot_uniform_initializer "
        "Orthogonal=tf.orthogonal_initializer RandomNormal=tf.random_normal_initializer "
        "RandomUniform=tf.random_uniform_initializer TruncatedNormal=tf.truncated_normal_initializer "
        "VarianceScaling=tf.variance_scaling_initializer"
    ),
    "ops.losses.losses ops.losses.losses_impl": "tf.losses",
    "ops.math_ops": "tf tf.math tf.ops",
    "ops.metrics ops.metrics_impl": "tf.metrics",
    "ops.resource_variable_ops": "ResourceVariable=tf.Variable",
    "ops.rnn_cell ops.rnn_cell_impl": "tf.nn.rnn_cell",
    "ops.variable_scope": "tf variable=tf.Variable",
    "ops.variables": "tf RefVariable=tf.Variable VariableV1=tf.Variable",
    "platform.app": "tf.app",
    "platform.flags": "tf.flags",
    "platform.gfile": "tf.gfile",
    "platform.googletest platform.test": "tf.test",
    "platform.tf_logging": "tf.logging",
    "pywrap_tensorflow": "NewCheckpointReader=tf.train.NewCheckpointReader EventsWriter=tools.EventsWriter",
    "saved_model": "tf.saved_model",
    "saved_model.builder_impl": "tf.saved_model.builder",
    "saved_model.loader_impl": "tf.saved_model.loader",
    "saved_model.signature_def_utils_impl": "tf.saved_model.signature_def_utils",
    "saved_model.utils_impl": "tf.saved_model.utils",
    "summary.summary summary.writer.writer": "tf.summary",
    "summary.summary_iterator": "tf.train",
    "client.timeline tools.freeze_graph tools.inspect_checkpoint": "tools",
    "training.adadelta training.adagrad training.adam training.coordinator": "tf.train",
    "training.basic_session_run_hooks training.queue_runner_impl": "tf.train",
    "training.checkpoint_management training.checkpoint_utils training.device_setter training.ftrl": "tf.train",
    "training.gradient_descent training.input training.learning_rate_decay training.momentum": "tf.train",
    "training.monitored_session training.optimizer training.queue_runner training.rmsprop training.saver": "tf.train",
    "training.session_run_hook training.supervisor training.training training.training_util": "tf.train",
    "training.moving_averages": "averaging",
    "training.training_ops": "update_kernels",
    "util.compat": "tf.compat",
    "util.deprecation": "+deprecated deprecated_args=own.deprecated",
    "util.nest": "nest",
    "util.tf_export": "tf_export=own.deprecated",
}
_CONTENTS = {f"python.{path}": words.split() for paths, words in _MODULES.items() for path in paths.split()}
_ROOTS = SimpleNamespace(
    tf=v1,
    own=inner_helpers,
    tools=inner_tools,
    nest=structures,
    truth=arguments,
    averaging=averaging,
    update_kernels=update_kernels,
)


def _finder(path: str) -> Callable[[str], Any]:
    words = [f"{word[1:]}=own.{word[1:]}" if word[0] == "+" else word for word in _CONTENTS.get(path, ())]
    renamed = dict(word.split("=") for word in words if "=" in word)
    namespaces = [word for word in words if "=" not in word]

    def find(name: str) -> Any:
        if name == "__all__":
            return [*renamed, *[n for each in namespaces for n in dir(attrgetter(each)(_ROOTS)) if n[0] != "_"]]
        if any(f"{other}.".startswith(f"{path}.{name}.") for other in _CONTENTS):
            return _module(f"{path}.{name}")
        if name in renamed:
            return attrgetter(renamed[name])(_ROOTS)
        for namespace in () if name.startswith("_") else namespaces:
            if hasattr(source := attrgetter(namespace)(_ROOTS), name):
                return getattr(source, name)
        return missing(f"tf.compat.v1.{path}")(name)

    return find


@functools.cache
def _module(path: str) -> Any:
    module = view(path, __getattr__=_finder(path))
    del module.__all__
    return module


__getattr__ = _finder("python")
pywrap_tensorflow = _module("python.pywrap_tensorflow")

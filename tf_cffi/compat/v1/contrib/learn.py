"""`tf.contrib.learn`: its MNIST reader and its vocabulary, without its Estimators."""

import sys

from ....namespaces import missing
from .. import mnist
from ..views import view
from .vocabulary import CategoricalVocabulary, VocabularyProcessor, tokenizer

datasets = view(
    "contrib.learn.datasets", mnist=mnist, base=view("contrib.learn.datasets.base", Datasets=mnist.Datasets)
)
_text = {"VocabularyProcessor": VocabularyProcessor, "tokenizer": tokenizer}
preprocessing = view(  # 1.15's pickles name the two inner modules
    "contrib.learn.preprocessing",
    CategoricalVocabulary=CategoricalVocabulary,
    categorical_vocabulary=view(
        "contrib.learn.preprocessing.categorical_vocabulary", CategoricalVocabulary=CategoricalVocabulary
    ),
    text=view("contrib.learn.preprocessing.text", **_text),
    **_text,
)
python = view("contrib.learn.python", learn=sys.modules[__name__])
__getattr__ = missing("tf.compat.v1.contrib.learn")

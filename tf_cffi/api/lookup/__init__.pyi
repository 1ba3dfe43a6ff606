from .initializers import KeyValueTensorInitializer as KeyValueTensorInitializer
from .initializers import TextFileIndex as TextFileIndex
from .initializers import TextFileInitializer as TextFileInitializer
from .tables import StaticHashTable as StaticHashTable
from .tables import StaticVocabularyTable as StaticVocabularyTable

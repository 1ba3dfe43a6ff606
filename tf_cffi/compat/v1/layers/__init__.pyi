from .layer import InputSpec as InputSpec
from .layer import Layer as Layer

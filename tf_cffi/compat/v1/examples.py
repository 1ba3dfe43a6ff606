"""`tensorflow.examples`."""

from . import mnist
from .views import view

tutorials = view("examples.tutorials", mnist=view("examples.tutorials.mnist", input_data=mnist, mnist=mnist))

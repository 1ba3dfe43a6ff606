from .case import TestCase as TestCase
from .case import get_temp_dir as get_temp_dir
from .case import main as main
from .case import mock as mock
from .devices import gpu_device_name as gpu_device_name
from .devices import is_built_with_cuda as is_built_with_cuda
from .devices import is_built_with_gpu_support as is_built_with_gpu_support
from .devices import is_gpu_available as is_gpu_available

from .versions import v1 as v1

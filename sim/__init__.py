"""trajsim: which mechanisms produce an agent benchmark's shapes?

`__init__.pyi` declares the public API. Names load on first use, so the command starts quickly.
"""

import sys

import lazy_loader

from sim.core import sources as _sources  # noqa: F401 (it notes the state of the source files now)
from sim.legacy.paths import MovedModules

__version__ = "0.3.0"
sys.meta_path.append(MovedModules())
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

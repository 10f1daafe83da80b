"""The learners that need PyTorch. Each takes your own module, or brings a small one."""

import lazy_loader

from gymloom.core.extras import require_extra

require_extra("deep", "gymloom.learners.neural")

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

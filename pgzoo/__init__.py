"""A zoo of policy-gradient algorithms whose parts are plugins.

Names are imported at their first use, so that plugins can be listed without torch. The whole
public API is declared once, in `__init__.pyi`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# The modules beside this one give the types.
from typing import Any

def __getattr__(name: str) -> Any: ...

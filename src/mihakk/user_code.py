"""The `file.py:name` way of naming a model: the user's own code, run because they asked."""

import importlib.util
import sys
from pathlib import Path
from typing import Any

from mihakk.errors import InputError, blamed_on_model


def names_python_object(spec: str) -> bool:
    return spec.endswith(".py") or ".py:" in spec


def load_python_object(spec: str) -> Any:
    file, _, name = spec.rpartition(":")
    if spec.endswith(".py") or not name:
        raise InputError(f"Say which object to use, as {spec.rstrip(':')}:name.")
    path = Path(file).expanduser().resolve()
    module_spec = importlib.util.spec_from_file_location(f"mihakk_user_{path.stem}", path)
    if not path.is_file() or module_spec is None or module_spec.loader is None:
        raise InputError(f"There is no file {file}.")
    module = importlib.util.module_from_spec(module_spec)
    sys.modules[module_spec.name] = module
    sys.path.insert(0, str(path.parent))  # as `python file.py` would, for its own imports
    with blamed_on_model(f"as {file} was run"):
        module_spec.loader.exec_module(module)
    if not hasattr(module, name):
        public = ", ".join(key for key in vars(module) if not key.startswith("_"))
        raise InputError(f"{file} defines no {name}. It defines: {public}.")
    return getattr(module, name)

"""Waits for TextAttack to be imported, and then patches it.

mihakk.pth imports this into every Python process, so it may import nothing but `sys`.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

WATCHED = (
    "textattack.shared.utils.install",
    "textattack.constraints.pre_transformation.stopword_modification",
    "textattack",
)


class TextAttackWatcher:
    """Finds nothing itself. It adds a step to the loading of the modules in WATCHED."""

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in WATCHED:
            return None
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if hasattr(spec.loader, "exec_module"):
                    _patch_after_loading(spec.loader, name)
                return spec
        return None


def _patch_after_loading(loader: Any, name: str) -> None:
    load = loader.exec_module

    def load_then_patch(module: ModuleType) -> None:
        load(module)
        if module.__name__ == name:  # a loader may serve other modules too
            _patch(module)

    loader.exec_module = load_then_patch


def _patch(module: ModuleType) -> None:
    try:
        from mihakk.textattack.patches import patch

        patch(module)
    except Exception as error:
        print(f"mihakk: TextAttack runs without the Arabic attacks: {error!r}", file=sys.stderr)


sys.meta_path.insert(0, TextAttackWatcher)
for _name in WATCHED[1:]:  # it is too late for the first
    if _name in sys.modules:
        _patch(sys.modules[_name])

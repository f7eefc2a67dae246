"""The model families by name."""

from radi.models.base import DiffusionModel


def family_class(name: str) -> type[DiffusionModel]:
    """Imported on demand: a run needs only one."""
    if name == "genie":
        from radi.models.genie.model import GenieModel

        return GenieModel
    if name == "pointer":
        from radi.models.pointer.model import PointerModel

        return PointerModel
    raise KeyError(name)

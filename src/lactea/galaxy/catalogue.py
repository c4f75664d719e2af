"""The component types that a recipe can name."""

from lactea.galaxy.component import Component
from lactea.galaxy.disc import Disc
from lactea.galaxy.halos import NFW, ContractedNFW, Einasto
from lactea.galaxy.spheroid import PointMass, Spheroid
from lactea.galaxy.spiral import SpiralDisc, TwoLayerDisc
from lactea.galaxy.triaxial import TriaxialBulge

COMPONENT_TYPES: dict[str, type[Component]] = {
    "disc": Disc,
    "spheroid": Spheroid,
    "point-mass": PointMass,
    "nfw": NFW,
    "contracted-nfw": ContractedNFW,
    "einasto": Einasto,
    "triaxial-bulge": TriaxialBulge,
    "two-layer-disc": TwoLayerDisc,
    "spiral-disc": SpiralDisc,
}


def register_component(name: str, kind: type[Component]) -> None:
    """Let recipes in this process use your own component, as `type = "<name>"`."""
    if COMPONENT_TYPES.get(name, kind).__module__.startswith("lactea."):
        raise ValueError(f"'{name}' is a built-in component type")
    COMPONENT_TYPES[name] = kind

"""The component types that a recipe can name."""

from lactea.galaxy.component import Component
from lactea.galaxy.disc import Disc
from lactea.galaxy.halos import NFW, ContractedNFW, Einasto
from lactea.galaxy.spheroid import PointMass, Spheroid

COMPONENT_TYPES: dict[str, type[Component]] = {
    "disc": Disc,
    "spheroid": Spheroid,
    "point-mass": PointMass,
    "nfw": NFW,
    "contracted-nfw": ContractedNFW,
    "einasto": Einasto,
}

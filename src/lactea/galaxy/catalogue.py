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

"""Physical constants in lactea's units: kpc, km/s, Msun and radians."""

G = 4.300917270036279e-6
"""Newton's constant, kpc (km/s)^2 / Msun."""

SPEED_OF_LIGHT = 299_792.458
"""km/s."""

KM_S_PER_MAS_YR_KPC = 4.740470463533348
"""The transverse speed of a proper motion of 1 mas/yr at 1 kpc."""

GEV_CM3_PER_MSUN_KPC3 = 3.7965e-8
"""One Msun/kpc^3 as a rest-mass energy density."""

"""A component's exact field at many points, against which its approximations are built and checked."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from lactea.galaxy.component import Component
from lactea.galaxy.model import Galaxy
from lactea.result import Floats


def exact_field(component: Component, R: Floats, z: Floats) -> Floats:
    """Potential, radial force and vertical force, stacked."""
    parts = component.parts if isinstance(component, Galaxy) else [component]
    # A thread for each part, since most of the time goes in compiling them.
    with ThreadPoolExecutor(len(parts)) as threads:
        return np.sum(list(threads.map(lambda part: np.array(part.field(R, z)), parts)), axis=0)


def force_errors(force: Floats, exact: Floats, total: Floats | None = None) -> Floats:
    """At each point, the length of the error vector over that of the exact force, or of `total`."""
    return np.hypot(*(force - exact)) / np.hypot(*(exact if total is None else total))

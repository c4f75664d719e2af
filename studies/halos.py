"""How lactea2027's evidence, local dark matter density and virial mass move with each choice.

    python studies/halos.py

It takes about five minutes. Evidences are comparable only between fits of the same data.
"""

import tomllib

import lactea

HALOS = {
    "NFW": {},
    "Contracted NFW": {"type": "contracted-nfw"},
    "Free inner slope": {
        "type": "spheroid",
        "role": "dark",
        "inner_slope": {"prior": "uniform", "low": 0, "high": 1.8, "value": 1},
        "outer_slope": 3,
    },
    "Einasto": {
        "type": "einasto",
        "density": {"prior": "log-uniform", "low": 2.5e4, "high": 2.5e8, "value": 3e6},
        "shape": {"prior": "log-uniform", "low": 0.1, "high": 1, "value": 0.2},
    },
}
SHOWN = {
    "local_dark_matter_density": (1, ".3f"),
    "virial_mass": (1e-12, ".2f"),
    "stellar_mass": (1e-10, ".2f"),
}


def original():
    return tomllib.loads(lactea.show("lactea2027")) | {"checks": {}}


def variants():
    """Each recipe, and whether it has the same data as lactea2027."""
    for name, changes in HALOS.items():
        recipe = original()
        recipe["components"]["halo"] |= changes
        yield name, recipe, True
    recipe = original()
    del recipe["priors"]["abundance_matching"], recipe["priors"]["concentration"]
    yield "NFW, no cosmological priors", recipe, True
    recipe = original()
    # Their Sun moves as Sgr A*'s proper motion of 6.379 mas/yr implies at 8.178 kpc.
    recipe["constraints"]["rotation"] |= {"table": "rotation_ou2024", "sun_radius": 8.178, "sun_speed": 247.3}
    yield "NFW, Ou et al.'s curve", recipe, False


def quoted(summary, factor=1, digits=".2f"):
    return f"{factor * summary.mean:{digits}} ± {factor * summary.sd:{digits}}"


def main():
    print("| Choice | Δ ln Z | Local density (GeV/cm³) | M200c (1e12 Msun) | Stars (1e10 Msun) ", end="")
    print("| Shape | Failed checks |\n|---|--:|--:|--:|--:|---|---|")
    reference = None
    for name, recipe, same_data in variants():
        result = lactea.fit(recipe, effective_samples=1000)
        assert result.converged, result.failure
        reference = reference or result["ln_evidence"]
        cells = [
            name,
            f"{result['ln_evidence'] - reference:+.2f} ± {result['ln_evidence_error']:.2f}" * same_data,
        ]
        cells += [quoted(result["derived"][key], *style) for key, style in SHOWN.items()]
        shapes = (result["parameters"].get(f"halo.{key}") for key in ("inner_slope", "shape"))
        cells.append("".join(quoted(shape) for shape in shapes if shape))
        cells.append(", ".join(name for name, check in result["checks"].items() if not check["passed"]))
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()

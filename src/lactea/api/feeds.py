"""One analysis's result as part of a mass model."""

DEPROJECTIONS = ("deproject", "scan")


def find_deprojections(file, recipe, record):
    return {}


def embed(d):
    return {}

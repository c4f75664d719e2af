"""Progress messages. The command line shows them on standard error; a library user enables the logger."""

import logging

log = logging.getLogger("lactea")

"""The bundled models, each declared once, with its physics. See docs/architecture.md."""

from orbifield.properties import parts  # noqa: F401 (model files can then hold those models)

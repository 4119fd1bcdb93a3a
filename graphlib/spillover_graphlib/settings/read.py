"""How dumps and tables are parsed."""

from spillover_graphlib.settings.section import Section


class ReadSettings(Section):
    """How dumps and tables are parsed."""

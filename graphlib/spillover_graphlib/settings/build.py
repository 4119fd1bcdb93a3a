"""Settings of the build job."""

from spillover_graphlib.settings.section import Section


class BuildSettings(Section):
    """Settings of the build job."""

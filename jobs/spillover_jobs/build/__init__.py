"""The build job."""

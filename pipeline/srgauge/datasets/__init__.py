"""Folders, templates and manifests to pairs."""

"""One reader for each family of image files. Each turns bytes into an ``Image``."""

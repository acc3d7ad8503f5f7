"""Images and windows in; score rows and maps out."""

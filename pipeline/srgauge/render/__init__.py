"""Tables, pictures and the offline page, from what the layers below have worked out."""

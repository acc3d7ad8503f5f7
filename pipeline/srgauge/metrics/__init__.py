"""Arrays in, numbers out: protocols, the rules for pixels, the kernel, and the measures."""

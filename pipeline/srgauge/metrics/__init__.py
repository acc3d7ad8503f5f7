"""Arrays in, numbers out: protocols, colour, the fused kernel and its mergeable totals."""

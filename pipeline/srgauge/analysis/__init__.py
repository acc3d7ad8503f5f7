"""What is worked out from stored rows: means, the gate, conventions and equal-size comparisons. It draws nothing."""

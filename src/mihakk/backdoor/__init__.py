"""Backdoor algorithms. Each sees a model as one differentiable function, and knows no host."""

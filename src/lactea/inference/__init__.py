"""Priors, noise models, optimisers, samplers and evidence, with no astronomy."""

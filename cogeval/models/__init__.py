"""What a model is: priors, the kinds of model that users write, and people who vary."""
